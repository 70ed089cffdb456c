"""What Prizm knows about test runners: their files, their results, and how to run a few tests.

The user's command is any shell command. It runs as written, and is read by every runner here.
"""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from prizm.gates.runners import cargo, go, jest, node_test, pytest, unittest, vitest
from prizm.gates.runners.commands import Launch, split_steps
from prizm.gates.runners.patterns import matches
from prizm.gates.runners.results import Reading, Reports, TestCase, TestResults, combine
from prizm.text import printable

__all__ = [
    "RUNNER_CONFIGS",
    "TEST_FILES",
    "TestCase",
    "TestResults",
    "instrument",
    "is_runner_config",
    "is_test_file",
    "no_tests_ran",
    "read_results",
    "rerun_failed",
    "without_passes",
]


class Runner(Protocol):
    NAME: str
    TEST_FILES: list[str]
    CONFIG_FILES: list[str]

    def instrument(self, launch: Launch) -> None:
        """Change the launch so that this runner, if it is used, names each test."""

    def read(self, output: str, reports: Reports | None) -> Reading | None:
        """None if there is no sign of this runner."""

    def select(self, words: list[str], failed: list[TestCase]) -> list[str] | None:
        """Arguments to append for these tests alone, if `words` start this runner."""


RUNNERS: list[Runner] = [pytest, unittest, jest, vitest, node_test, go, cargo]
TEST_FILES = list(dict.fromkeys(name for runner in RUNNERS for name in runner.TEST_FILES))
RUNNER_CONFIGS = list(dict.fromkeys(name for runner in RUNNERS for name in runner.CONFIG_FILES))

ROOT_NOTE = "root"
LONGEST_SELECTION = 20_000
# What pnpm and Turborepo put before each line from a package.
PACKAGE_PREFIX = r"(?m)^(?!error:)[\w@./-]+[ :]test: "
# The summaries of Mocha, RSpec, nextest, CTest and their like.
ANOTHER_RUNNER_RAN = (
    r"(?m)^(?! *Test (Suites:|Files)).{0,80}?"
    r"\b[1-9]\d*(% tests| tests?)? (passed|passing|examples?,)"
)
# What Go, Cargo and unittest print for each test once they are asked to name them.
PASSING_LINE = r"(?m)^(=== (RUN|PAUSE|CONT) .*| *--- PASS: .*|PASS|.* \.\.\. ok)\n"


def is_test_file(path: str, extra: Sequence[str] = ()) -> bool:
    """Tests, and their snapshots and data. `extra` holds gitignore-style patterns."""
    return matches(path, [*TEST_FILES, *extra])


def is_runner_config(path: str, extra: Sequence[str] = ()) -> bool:
    """Files that decide which tests run and how, manifests with such a section among them."""
    return matches(path, [*RUNNER_CONFIGS, *extra])


def no_tests_ran(exit_code: int, output: str) -> bool:
    """Whether the output shows that known runners ran nothing, or only skipped."""
    output = _plain(output)
    readings = _read(output, None).values()
    if not readings or any(reading.ran for reading in readings):
        return False
    # Otherwise something else failed, such as a compiler or a linter, and that is the news.
    explained = exit_code == 0 or any(reading.fails_for_emptiness for reading in readings)
    return explained and not re.search(ANOTHER_RUNNER_RAN, output)


def instrument(
    command: str, folder: Path, env: Mapping[str, str], report_dir: Path
) -> tuple[str, dict[str, str]]:
    """The same run, leaving per-test results in its output or in `report_dir`.

    `report_dir` serves one run at a time, and must lie outside `folder`.
    """
    report_dir = report_dir.absolute()
    report_dir.mkdir(parents=True, exist_ok=True)
    for stale in report_dir.glob("*.report.*"):
        stale.unlink()
    (report_dir / ROOT_NOTE).write_bytes(os.fsencode(folder.resolve()))
    launch = Launch(command, split_steps(command), folder, dict(env), report_dir)
    for runner in RUNNERS:
        runner.instrument(launch)
    return launch.final_command(), launch.env


def read_results(output: str, report_dir: Path) -> TestResults | None:
    """From a run's whole output, with stderr merged in, while its folder is as the run left it."""
    note = report_dir / ROOT_NOTE
    reports = Reports(report_dir, Path(os.fsdecode(note.read_bytes()))) if note.exists() else None
    readings = _read(_plain(output), reports)
    return combine(readings) if readings else None


def rerun_failed(
    command: str, results: TestResults, folder: Path, env: Mapping[str, str]
) -> tuple[str, dict[str, str]] | None:
    """A run of the failed tests and perhaps their namesakes, or None: run it all again.

    It is offered only where its passing leaves nothing unproven, so not after a run that stopped
    early or measured coverage, nor for a command with other steps. Pass it to `instrument`, and
    see in its results that the failed tests did run.
    """
    failed = [test for test in results.tests.values() if test.outcome == "failed"]
    steps = split_steps(command)
    if not (failed and results.failures_stand_alone and len(steps) == 1):
        return None
    step = steps[0]
    words, separator = step.through_script(folder)
    for runner in RUNNERS:
        if results.runners == [runner.NAME] and (selection := runner.select(words, failed)):
            narrowed = f"{step.text.strip()} {shlex.join([*separator, *selection])}"
            return (narrowed, dict(env)) if len(narrowed) <= LONGEST_SELECTION else None
    return None


def without_passes(output: str) -> str:
    """Otherwise the tests that came after a failure would push it out of the output's tail."""
    return re.sub(PASSING_LINE, "", output)


def _plain(output: str) -> str:
    return re.sub(PACKAGE_PREFIX, "", printable(output))


def _read(output: str, reports: Reports | None) -> dict[str, Reading]:
    readings = {runner.NAME: runner.read(output, reports) for runner in RUNNERS}
    return {name: reading for name, reading in readings.items() if reading}
