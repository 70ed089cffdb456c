"""Vitest: counts from its summary, and each test from its JSON report."""

import re

from prizm.gates.runners import node_reports
from prizm.gates.runners.commands import has_option
from prizm.gates.runners.results import Reading, Reports, TestCase

NAME = "vitest"
TEST_FILES = node_reports.TEST_FILES
CONFIG_FILES = [
    *("vitest.config.*", "vitest.*.config.*", "vitest.workspace.*", "vitest.setup.*"),
    *("vite.config.*", "package.json"),
]

SUMMARY = r"(?m)^ *Test Files  (.*)\n *Tests  (.*)$"
UNHANDLED = r"(?m)^ +Errors  (\d+) error"

instrument = node_reports.instrument


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    empty = re.findall(r"(?m)^No test files found, exiting with code (\d)", output)
    reading = Reading(
        fails_for_emptiness="1" in empty,
        needs_full_rerun=bool(re.search(node_reports.COVERAGE, output)),
    )
    for files, tests in summaries:
        reading.count(tests, node_reports.MEANINGS | {"expected": "passed"})
        if "failed" in files and "failed" not in tests:
            reading.count(files, {"failed": "failed"})
        # After `bail`, the parts fall short of the total in brackets.
        for line in (files, tests):
            numbers = list(map(int, re.findall(r"\d+", line)))
            reading.needs_full_rerun |= sum(numbers[:-1]) != sum(numbers[-1:])
    reading.counts["failed"] += sum(map(int, re.findall(UNHANDLED, output))) if summaries else 0
    node_reports.read_reports(NAME, reports, reading)
    reading.needs_full_rerun |= bool(re.search(UNHANDLED, output))
    return reading if summaries or empty or reading.tests else None


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    taken = ("-t", "--testNamePattern", "--bail", "--shard", "related", "--")
    if words[:1] != ["vitest"] or has_option(words, *taken):
        return None
    return [node_reports.name_pattern(failed), *sorted({test.file or "" for test in failed})]
