"""unittest, and Django's runner on top of it: everything comes from the output."""

import re

from prizm.gates.runners.commands import Launch, has_option, runs_module
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

NAME = "unittest"
TEST_FILES = ["test_*.py", "test.py", "tests.py", "*_test.py", "*_tests.py", "tests/", "test/"]
CONFIG_FILES = ["runtests.py"]

SUMMARY = r"(?m)^Ran (\d+) tests? in [\d.]+s\n+(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$"
STARTED = r"(?m)^(\w+) \(([\w.]+)\)(?= \.\.\. |\n.* \.\.\. )"
FAILED = r"(?m)^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ([\w.]+) \(([\w.]+)\)"
SKIPPED = r"""(?m)(^|\.\.\. )(skipped ['"].*|expected failure)$"""
FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
UNIMPORTABLE = r"^unittest\.loader\.\w+\."


def instrument(launch: Launch) -> None:
    for step in launch.steps:
        chosen = has_option(step.words, "-v", "--verbose", "-q", "--quiet", "--")
        if runs_module(step.words, "unittest") and not chosen:
            step.append("-v")


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    if not summaries:
        return None
    reading = Reading()
    for total, verdict, details in summaries:
        _count(
            reading, int(total), {k: int(n) for k, n in re.findall(r"(\w[\w ]*)=(\d+)", details)}
        )
        reading.fails_for_emptiness |= verdict == "NO TESTS RAN"
    outcomes = _outcomes(output)
    for test_id, outcome in outcomes:
        whole = test_id.endswith(FIXTURES) or re.match(UNIMPORTABLE, test_id)
        test_id = re.sub(UNIMPORTABLE, "", test_id)
        reading.add(test_id, outcome, "" if whole else test_id, _file(test_id, reports))
    # The summary counts each failed subtest, and cannot tell skipped tests from skipped classes.
    if len(outcomes) >= sum(int(total) for total, _, _ in summaries):
        reading.counts = reading.named_counts() or reading.counts
    return reading


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    if not runs_module(words, "unittest") or has_option(words, "-k", "--", "--failfast"):
        return None
    if any(re.fullmatch(r"-[a-z]*f[a-z]*", word) for word in words):
        return None
    # Only a pattern with a wildcard is matched whole.
    return [word for test in failed for word in ("-k", f"*{test.name}")]


def _count(reading: Reading, total: int, details: dict[str, int]) -> None:
    failed = sum(details.get(kind, 0) for kind in ("failures", "errors", "unexpected successes"))
    skipped = details.get("skipped", 0) + details.get("expected failures", 0)
    reading.counts["failed"] += failed
    reading.counts["skipped"] += skipped
    reading.counts["passed"] += max(0, total - failed - skipped)
    reading.has_expected_failures |= "expected failures" in details


def _outcomes(output: str) -> list[tuple[str, Outcome]]:
    outcomes: list[tuple[str, Outcome]] = []
    for run in re.split(r"(?m)^Ran \d+ tests? in ", output):
        found: dict[str, Outcome] = {}
        # A test may print anything between its name and its outcome.
        pieces = re.split(STARTED, run.partition("\n" + "=" * 70)[0])
        for name, place, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            found[_id(name, place)] = "skipped" if re.search(SKIPPED, rest) else "passed"
        for name, place in re.findall(FAILED, run):
            found[_id(name, place)] = "failed"
        outcomes += found.items()
    return outcomes


def _id(name: str, place: str) -> str:
    # Before Python 3.11, the brackets hold only the class.
    return place if place.endswith(f".{name}") else f"{place}.{name}"


def _file(test_id: str, reports: Reports | None) -> str | None:
    if not reports:
        return None
    parts = test_id.split(".")
    modules = ["/".join(parts[:length]) + ".py" for length in (len(parts) - 2, len(parts))]
    files = (start + module for start in ("", "tests/", "test/", "src/") for module in modules)
    return next((file for file in files if (reports.root / file).is_file()), None)
