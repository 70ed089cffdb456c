"""What the gates of the test stage are given, and what each gives back."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec import Struct

from prizm.gates.benches import Bench
from prizm.gates.checks import Checks
from prizm.gates.results import Check, Result
from prizm.gates.setup import SetupFailed
from prizm.lifecycle.events import CheckRun, Hold
from prizm.lifecycle.task import Task
from prizm.repo import trees
from prizm.text import listed


class Candidate(Struct, frozen=True):
    task: Task
    # The tree that the change sits on, and the result. Both are without `.prizmkit/`.
    onto: str
    tree: str
    # Gives a folder that holds the tree it is passed.
    lease: Callable[[str], AbstractContextManager[Bench]]
    should_stop: Callable[[], bool]


class Finding(Struct, frozen=True):
    # One line for the report.
    note: str
    # What the repair turn is told after the note. Empty if the change may go on.
    refusal: str = ""
    paths: list[str] = []
    hold: Hold | None = None
    # The declared test changes that excuse it.
    declared: list[str] = []


class Trial:
    """Runs checks on the candidate and on the trees that it is compared with."""

    def __init__(self, checks: Checks, candidate: Candidate) -> None:
        self.checks, self.candidate = checks, candidate
        self.repo, self.task, self.should_stop = checks.repo, candidate.task, candidate.should_stop
        self.onto, self.tree = candidate.onto, candidate.tree
        self.changed = trees.changed_paths(self.repo, self.onto, self.tree)

    def run_candidate(self) -> list[Result]:
        """Raises `SetupFailed`. For any other tree, that is a failed run."""
        chosen = self.checks.chosen(self.changed, self._lease(self.tree), self.should_stop)
        return self.checks.settle(self.tree, chosen, self._lease(self.tree), self.should_stop)

    def run(self, tree: str, check: Check) -> Result:
        try:
            return self.checks.settle(tree, [check], self._lease(tree), self.should_stop)[0]
        except SetupFailed as error:
            return _not_set_up(check, error)

    def base(self, check: Check) -> Result:
        return self.checks.known(self.onto, check) or self.run(self.onto, check)

    def nearest_base(self, check: Check) -> Result | None:
        """Without a run. It may be from before the base moved, so it only raises suspicion."""
        older = self.task.base_check.tree if self.task.base_check else self.onto
        return self.checks.known(self.onto, check) or self.checks.known(older, check)

    def run_afresh(self, tree: str, check: Check, only: Result | None = None) -> Result:
        """What is remembered of a tree may have depended on a service, or on the date."""
        try:
            return self.checks.run_alone(check, self._lease(tree), self.should_stop, only)
        except SetupFailed as error:
            return _not_set_up(check, error)

    def fails_outside_checkout(self, check: Check) -> bool:
        """In branch mode, other trees run in a worktree, which lacks the user's ignored files."""
        if self.task.created.mode != "branch":
            return False
        in_place, outside = self.base(check), self.run_afresh(self.onto, check)
        return outside.red and (not in_place.red or not set(outside.failed) <= set(in_place.failed))

    def _lease(self, tree: str) -> Callable[[], AbstractContextManager[Bench]]:
        return lambda: self.candidate.lease(tree)


def _not_set_up(check: Check, error: SetupFailed) -> Result:
    return Result(check, CheckRun(check.name, check.command, "unstartable", output=error.cause))


def describe_failure(result: Result) -> str:
    run, failed = result.run, result.failed
    how = "could not run" if run.exit_code is None else f"exited with status {run.exit_code}"
    if run.outcome == "timeout":
        how = f"timed out after {run.seconds:.0f} s ([checks] timeout)"
    where = "" if run.cwd == "." else f" in {run.cwd}"
    named = f" (failed: {listed(failed)})" if failed else ""
    return f"`{run.command}`{where} {how}{named}:\n{run.output or '(no output)'}"


def unfit_worktree(check: Check, unproven: str) -> Finding:
    reason = (
        f"{unproven}, as `{check.command}` fails outside the checkout even on the base "
        "(give it what it needs with [workspace] copy or setup)"
    )
    return Finding(f"Not checked: {reason}.", hold=Hold("unchecked", reason))
