"""node:test: everything comes from the output of its two default reporters, TAP and spec."""

import re
from collections.abc import Iterator

from prizm.gates.runners import node_reports
from prizm.gates.runners.commands import Launch
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

NAME = "node:test"
TEST_FILES = [
    *(
        f"{stem}.{extension}"
        for stem in ("test", "test-*", "*.test", "*-test", "*_test")
        for extension in node_reports.EXTENSIONS
    ),
    *("test/", "*.snapshot"),
]
CONFIG_FILES = ["package.json", "node.config.json", ".npmrc", ".mocharc*"]

SUMMARY = r"(?m)^[#\u2139] tests \d+\n(?:[#\u2139] \w+ \d+\n)+"
MEANINGS: dict[str, Outcome] = {
    "pass": "passed",
    **dict.fromkeys(("fail", "cancelled"), "failed"),
    **dict.fromkeys(("skipped", "todo"), "skipped"),
}
TAP_LINE = (
    r"(?m)^( *)(?:# Subtest: (.*)|(ok|not ok) \d+ - (.*?)( # (?:SKIP|TODO).*)?"
    r"(?:\n +---\n.*\n +type: '(suite)')?)$"
)
SPEC_LINE = r"(?m)^( *)(?:\u25b6 (.*)|([\u2714\u2716\ufe63\u26a0]) (.*) \([\d.]+ms\)( # .*)?())$"


def instrument(launch: Launch) -> None:
    """Nothing: a reporter in NODE_OPTIONS would clash with one in the command."""


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    if not summaries:
        return None
    reading = Reading(needs_full_rerun=True)
    for word, number in re.findall(r"(\w+) (\d+)", "".join(summaries)):
        if word in MEANINGS:
            reading.counts[MEANINGS[word]] += int(number)
    found = list(_tests(output))
    # The spec reporter shows a suite just as it shows a test with subtests.
    without_suites = [test for test in found if not test[2]]
    has_suites = any(re.search(r"suites [1-9]", summary) for summary in summaries)
    for name, outcome, _ in without_suites if has_suites else found:
        # A file that defines no test, or fails to load, is a test that is named by its path.
        test_id = reports.relative(name) if reports else name
        is_file = re.fullmatch(r"\S+\.[cm]?[jt]sx?", test_id)
        reading.add(test_id, outcome, name, test_id if is_file else None)
    return reading


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    """None: Node takes options only before the files, and matches names differently by version."""
    return None


def _tests(output: str) -> Iterator[tuple[str, Outcome, bool]]:
    """Each test's full name and outcome, and whether it may be a suite."""
    is_tap = "TAP version" in output
    # The spec reporter repeats the failures after its summary.
    output = re.sub(r"(?m)^test at .*\n\u2716 .*$", "", output)
    groups: list[tuple[int, str]] = []
    for indent, opened, mark, name, directive, suite in re.findall(
        TAP_LINE if is_tap else SPEC_LINE, output
    ):
        closes_group = not is_tap and (len(indent), name) in groups
        groups = [group for group in groups if group[0] < len(indent)]
        if not mark:
            groups.append((len(indent), opened))
            continue
        outcome: Outcome = "failed" if mark in ("not ok", "\u2716") else "passed"
        full_name = " > ".join([*(title for _, title in groups), name])
        if is_tap:
            full_name = re.sub(r"\\([\\#])", r"\1", full_name)
        yield full_name, "skipped" if directive else outcome, bool(suite) or closes_group
