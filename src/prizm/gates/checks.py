"""Runs the project's checks on one tree. A pass is remembered, so no tree is checked twice."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from prizm.errors import Stopped
from prizm.files import read_tail, write_atomically
from prizm.gates.benches import Bench
from prizm.gates.runners import no_tests_ran
from prizm.lifecycle.events import CheckRun
from prizm.processes import jobs
from prizm.project.config import Config
from prizm.project.stack import detect_test
from prizm.repo.repository import Repository
from prizm.text import tail

# The shell's statuses for a program that is missing or not executable.
UNSTARTABLE = (126, 127)
MAX_OUTPUT_READ = 16 * 2**20

Lease = Callable[[], AbstractContextManager[Bench]]


class Check(Struct, frozen=True):
    name: str
    command: str
    cwd: str = "."


def is_red(run: CheckRun) -> bool:
    return run.outcome not in ("passed", "no_tests")


class Checks:
    def __init__(self, repo: Repository, config: Config) -> None:
        self.repo = repo
        self.config = config
        self.test_command = config.checks.test or detect_test(repo.checkout)
        self.capacity = threading.Semaphore(config.checks.jobs)

    def run_all(
        self, tree: str, changed: Sequence[str], lease: Lease, should_stop: Callable[[], bool]
    ) -> list[CheckRun]:
        """The test command, and the extra checks that `changed` calls for."""
        with ExitStack() as stack:
            benches: list[Bench] = []

            def bench() -> Bench:
                if not benches:
                    stack.enter_context(self._turn_to_run(should_stop))
                    benches.append(stack.enter_context(lease()))
                return benches[0]

            # A project with no tests yet gets its command from the change that adds them.
            command = self.test_command or detect_test(bench().worktree.folder)
            chosen = [Check("test", command)] if command else []
            chosen += [
                Check(extra.name, extra.command, extra.cwd)
                for extra in self.config.checks.extra
                if not extra.paths or any(_matches(path, extra.paths) for path in changed)
            ]
            return [
                self._remembered(tree, check) or self._run(tree, check, bench(), should_stop)
                for check in chosen
            ]

    @contextmanager
    def _turn_to_run(self, should_stop: Callable[[], bool]) -> Iterator[None]:
        while not self.capacity.acquire(timeout=0.05):
            if should_stop():
                raise Stopped
        try:
            yield
        finally:
            self.capacity.release()

    def _run(
        self, tree: str, check: Check, bench: Bench, should_stop: Callable[[], bool]
    ) -> CheckRun:
        job = jobs.Job(
            argv=["sh", "-c", check.command],
            cwd=bench.worktree.folder / check.cwd,
            env=bench.lane.environment(),
            timeout=self.config.checks.timeout,
            merge_stderr=True,
            locks=bench.locks,
        )
        done = jobs.run(job, bench.worktree.git_dir / "prizm-check", should_stop)
        if done.exit.ending == "stopped":
            raise Stopped
        output, code = read_tail(done.folder / "stdout", MAX_OUTPUT_READ), done.exit.code
        run = CheckRun(check.name, check.command, "passed", check.cwd, code, done.exit.seconds)
        if done.exit.ending == "timeout":
            return replace(run, outcome="timeout", output=tail(output))
        if code is not None and no_tests_ran(code, output):
            return replace(run, outcome="no_tests")
        if code != 0:
            outcome = "unstartable" if code in UNSTARTABLE else "failed"
            return replace(run, outcome=outcome, output=tail(output))
        write_atomically(self._memory(tree, check), msgspec.json.encode(run))
        return run

    def _remembered(self, tree: str, check: Check) -> CheckRun | None:
        try:
            run = msgspec.json.decode(self._memory(tree, check).read_bytes(), type=CheckRun)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return replace(run, cached=True)

    def _memory(self, tree: str, check: Check) -> Path:
        key = msgspec.json.encode([tree, check, self.config.workspace])
        return self.repo.records / "passes" / sha256(key).hexdigest()


def _matches(path: str, patterns: list[str]) -> bool:
    """`*` also crosses folders, and a folder's name covers all in it: better one check too many."""
    for pattern in (each.removeprefix("./").rstrip("/") for each in patterns):
        forms = (pattern, f"{pattern}/*", pattern.replace("**/", ""))
        if any(fnmatchcase(path, form) for form in forms):
            return True
    return False
