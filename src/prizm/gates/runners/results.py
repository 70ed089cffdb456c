"""The results of a test run, and one runner's share of them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "failed", "skipped"]


class TestCase(Struct, frozen=True):
    __test__ = False

    outcome: Outcome
    # What the runner selects it by. Empty where a whole file or package failed.
    name: str = ""
    # Relative to the folder that the command ran in.
    file: str | None = None


class TestResults(Struct, frozen=True):
    """Errors count as failed, and expected failures and to-dos as skipped."""

    __test__ = False

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    tests: dict[str, TestCase] = {}
    # Whether `tests` names every test that was counted. If not, one that is absent may exist.
    complete: bool = False
    # Whether the run went to its end, and nothing but the named tests can have failed it.
    failures_stand_alone: bool = False
    runners: list[str] = []

    @property
    def ran(self) -> int:
        return self.passed + self.failed

    @property
    def summary(self) -> str:
        counts = {"failed": self.failed, "passed": self.passed, "skipped": self.skipped}
        return ", ".join(f"{number} {word}" for word, number in counts.items() if number)


@dataclass
class Reports:
    folder: Path
    root: Path

    def relative(self, path: str | Path) -> str:
        return str(path).removeprefix(f"{self.root}/")


@dataclass
class Reading:
    counts: Counter[Outcome] = field(default_factory=Counter)
    tests: list[tuple[str, TestCase]] = field(default_factory=list)
    # They are counted as skipped, but they did run.
    has_expected_failures: bool = False
    # Tests ran that are neither counted nor named.
    hides_tests: bool = False
    fails_for_emptiness: bool = False
    # It stopped early, or has another way to fail, such as a coverage threshold.
    needs_full_rerun: bool = False

    @property
    def ran(self) -> bool:
        decided = self.counts["passed"] + self.counts["failed"]
        return decided > 0 or self.hides_tests or self.has_expected_failures

    def add(self, test_id: str, outcome: Outcome, name: str = "", file: str | None = None) -> None:
        self.tests.append((test_id, TestCase(outcome, name, file)))

    def count(self, summary: str, meanings: dict[str, Outcome]) -> None:
        """Add up a line such as `1 failed, 2 passed`."""
        for number, word in re.findall(r"(\d+) (\w+)", summary):
            if word in meanings:
                self.counts[meanings[word]] += int(number)

    def named_counts(self) -> Counter[Outcome]:
        return Counter(test.outcome for _, test in self.tests)


def combine(readings: dict[str, Reading]) -> TestResults:
    tests: dict[str, TestCase] = {}
    repeats: Counter[str] = Counter()
    counts: Counter[Outcome] = Counter()
    complete = True
    for reading in readings.values():
        named = reading.named_counts()
        counts += reading.counts | named
        complete &= reading.counts <= named and not reading.hides_tests
        for test_id, test in reading.tests:
            repeats[test_id] += 1
            tests[test_id if repeats[test_id] == 1 else f"{test_id} #{repeats[test_id]}"] = test
    selectable = sum(test.outcome == "failed" and bool(test.name) for test in tests.values())
    return TestResults(
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        tests=tests,
        complete=complete,
        failures_stand_alone=selectable == counts["failed"]
        and not any(reading.needs_full_rerun for reading in readings.values()),
        runners=list(readings),
    )
