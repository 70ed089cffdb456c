"""Runs the project's checks on one tree. A pass is remembered, so no tree is checked twice."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec.structs import replace

from prizm.errors import Stopped
from prizm.files import read_tail, write_atomically
from prizm.gates import runners
from prizm.gates.benches import Bench
from prizm.gates.results import Check, Result, is_red, weigh
from prizm.gates.traffic import Traffic
from prizm.lifecycle.events import CheckRun
from prizm.processes import jobs
from prizm.project.config import Config
from prizm.project.stack import detect_test
from prizm.records.redaction import redact, redact_logs
from prizm.repo.repository import Repository
from prizm.text import tail

__all__ = ["Check", "Checks", "Lease", "is_red"]

# The shell's statuses for a program that is missing or not executable.
UNSTARTABLE = (126, 127)
# Even one agent has the base, its last task and its next to check.
LEAST_JOBS = 4
MAX_OUTPUT_READ = 16 * 2**20

type Lease = Callable[[], AbstractContextManager[Bench]]
type ShouldStop = Callable[[], bool]


class Checks:
    def __init__(
        self,
        repo: Repository,
        config: Config,
        notice: Callable[[str], None] = lambda text: None,
        agents: int = 1,
    ) -> None:
        self.repo = repo
        self.config = config
        self.notice = notice
        self.test_command = config.checks.test or detect_test(repo.checkout)
        self.traffic = Traffic(config.checks.jobs or max(agents, LEAST_JOBS))
        # For this process only, and never in place of a run: the cause may be put right.
        self._reds: dict[Path, Result] = {}

    def run_all(
        self, tree: str, changed: Sequence[str], lease: Lease, should_stop: ShouldStop
    ) -> list[CheckRun]:
        chosen = self.chosen(changed, lease, should_stop)
        return [result.run for result in self.settle(tree, chosen, lease, should_stop)]

    def chosen(self, changed: Sequence[str], lease: Lease, should_stop: ShouldStop) -> list[Check]:
        """The test command, and the extra checks that `changed` calls for."""
        command = self.test_command
        if not command:
            # A project with no tests yet gets its command from the change that adds them.
            with self.traffic.enter(should_stop), lease() as bench:
                command = detect_test(bench.worktree.folder)
        extras = [
            Check(extra.name, extra.command, extra.cwd)
            for extra in self.config.checks.extra
            if not extra.paths or any(_matches(path, extra.paths) for path in changed)
        ]
        return [Check("test", command), *extras] if command else extras

    def settle(
        self, tree: str, checks: Sequence[Check], lease: Lease, should_stop: ShouldStop
    ) -> list[Result]:
        """A failure counts only if it happens again with no other suite running."""
        results = {check: known for check in checks if (known := self._passed(tree, check))}
        if due := [check for check in checks if check not in results]:
            with self.traffic.enter(should_stop) as mine, lease() as bench:
                firsts = [self._run(check, bench, should_stop) for check in due]
            for first in firsts:
                result = self._confirm(replace(first, crowded=mine.crowded), lease, should_stop)
                results[first.check] = self._remember(tree, result)
        return [results[check] for check in checks]

    def run_alone(
        self, check: Check, lease: Lease, should_stop: ShouldStop, only: Result | None = None
    ) -> Result:
        """One fresh run: of just what failed in `only`, where the runner allows."""
        # A lease of its own, so that nothing which an earlier run left can help.
        with self.traffic.enter(should_stop, alone=True), lease() as bench:
            return self._run(check, bench, should_stop, only)

    def known(self, tree: str, check: Check) -> Result | None:
        return self._passed(tree, check) or self._reds.get(self._memory(tree, check))

    def learn(self, tree: str, result: Result) -> None:
        """Take in what another machine's run showed."""
        if self.known(tree, result.check) is None or not result.run.cached:
            self._remember(tree, result)

    def _confirm(self, first: Result, lease: Lease, should_stop: ShouldStop) -> Result:
        outcome = first.run.outcome
        # A second wait for the time limit is worth it only if load may have caused the first.
        if outcome != "failed" and not (outcome == "timeout" and first.crowded):
            return first
        again = self.run_alone(first.check, lease, should_stop, only=first)
        if again.narrowed and not set(first.failed) & set(again.failed):
            # A test that an earlier one breaks also passes by itself, and would stay red for good.
            again = self.run_alone(first.check, lease, should_stop)
        result = weigh(first, again)
        if first.crowded and not result.red and self.traffic.capacity > 1:
            self.traffic.capacity = 1
            self.notice(
                f"`{first.check.command}` failed beside another suite and passed alone, so "
                "suites now run one at a time. To start that way, set [checks] jobs = 1."
            )
        return result

    def _run(
        self, check: Check, bench: Bench, should_stop: ShouldStop, only: Result | None = None
    ) -> Result:
        folder, reports = bench.worktree.folder / check.cwd, bench.worktree.git_dir / "prizm-tests"
        env = bench.lane.environment()
        narrowed = only and runners.rerun_failed(check.command, only.tests, folder, env)
        command, env = narrowed or (check.command, env)
        command, env = runners.instrument(command, folder, env, reports)
        job = jobs.Job(
            argv=["sh", "-c", command],
            cwd=folder,
            env=env,
            timeout=self.config.checks.timeout,
            merge_stderr=True,
            locks=bench.locks,
        )
        done = jobs.run(job, bench.worktree.git_dir / "prizm-check", should_stop)
        if done.exit.ending == "stopped":
            raise Stopped
        output, code = read_tail(done.folder / "stdout", MAX_OUTPUT_READ), done.exit.code
        tests = runners.read_results(output, reports) or runners.TestResults()
        redact_logs(done.folder, reports)
        run = CheckRun(
            check.name, check.command, "passed", check.cwd, code, done.exit.seconds, tests.summary
        )
        if done.exit.ending == "timeout":
            run = replace(run, outcome="timeout", output=tail(output))
        elif code is not None and not tests.ran and runners.no_tests_ran(code, output):
            run = replace(run, outcome="no_tests")
        elif code != 0:
            shown = tail(runners.without_passes(output))
            run = replace(
                run, outcome="unstartable" if code in UNSTARTABLE else "failed", output=shown
            )
        else:
            run = replace(run, last_lines=tail(redact(output[-20_000:]), 1000))
        return Result(check, run, tests, narrowed=bool(narrowed))

    def _remember(self, tree: str, result: Result) -> Result:
        memory = self._memory(tree, result.check)
        if result.run.outcome != "passed":
            self._reds[memory] = result
            return result
        if (earlier := self._reds.pop(memory, None)) and earlier.failed:
            # Asking again until it passes must not make a flaky test look sound.
            flaky = list(dict.fromkeys(result.flaky + earlier.failed))
            result = result.with_flaky(flaky, crowded=False)
        write_atomically(memory, zlib.compress(msgspec.json.encode(result), 1))
        return result

    def _passed(self, tree: str, check: Check) -> Result | None:
        try:
            stored = zlib.decompress(self._memory(tree, check).read_bytes())
            result = msgspec.json.decode(stored, type=Result)
        except FileNotFoundError, zlib.error, msgspec.DecodeError:
            return None
        return replace(result, run=replace(result.run, cached=True))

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
