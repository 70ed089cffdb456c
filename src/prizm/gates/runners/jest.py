"""Jest: counts from its summary, and each test from its JSON report."""

import re

from prizm.gates.runners import node_reports
from prizm.gates.runners.commands import has_option
from prizm.gates.runners.results import Reading, Reports, TestCase

NAME = "jest"
TEST_FILES = node_reports.TEST_FILES
CONFIG_FILES = ["jest.config.*", "jest.*.config.*", "jest.setup.*", "setupTests.*", "package.json"]

SUMMARY = r"(?m)^Test Suites: +(.*total)\nTests: +(.*total)$"

instrument = node_reports.instrument


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    empty = re.findall(r"(?m)^No tests found(, exiting with code \d| related to .*|)$", output)
    reading = Reading(
        fails_for_emptiness=any(not ending.endswith("code 0") for ending in empty),
        needs_full_rerun=bool(re.search(node_reports.COVERAGE, output)),
    )
    for suites, tests in summaries:
        reading.count(tests, node_reports.MEANINGS)
        # `1 of 3 total`, after --bail.
        reading.needs_full_rerun |= " of " in suites and "skipped" not in suites
        if "failed" in suites and "failed" not in tests:
            reading.count(suites, {"failed": "failed"})
    node_reports.read_reports(NAME, reports, reading)
    return reading if summaries or empty or reading.tests else None


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    taken = ("-t", "--testNamePattern", "--runTestsByPath", "--findRelatedTests", "--shard", "--")
    if words[:1] != ["jest"] or has_option(words, *taken, "-b", "--bail"):
        return None
    files = {node_reports.escape(test.file or "") for test in failed}
    return [node_reports.name_pattern(failed), *sorted(files)]
