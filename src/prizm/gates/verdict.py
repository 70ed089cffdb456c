"""The test stage's judgement of one candidate tree."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec import Struct

from prizm.gates.benches import Bench
from prizm.gates.checks import Checks, is_red
from prizm.gates.setup import SetupFailed, affects_setup
from prizm.lifecycle.events import Checked, CheckRun
from prizm.lifecycle.task import Task
from prizm.repo import trees


class Candidate(Struct, frozen=True):
    task: Task
    # The tree that the change sits on, and the result. Both are without `.prizmkit/`.
    onto: str
    tree: str
    # Gives a folder that holds the tree it is passed.
    lease: Callable[[str], AbstractContextManager[Bench]]
    should_stop: Callable[[], bool]


def judge(checks: Checks, candidate: Candidate) -> Checked:
    tree = candidate.tree
    changed = trees.changed_paths(checks.repo, candidate.onto, tree)
    try:
        runs = checks.run_all(tree, changed, lambda: candidate.lease(tree), candidate.should_stop)
    except SetupFailed as error:
        command = checks.config.workspace.setup or ""
        if inputs := [path for path in changed if affects_setup(path, command)]:
            return Checked(tree, [], "failed", error.cause, inputs)
        return Checked(tree, [], "blocked", error.cause)

    if red := [run for run in runs if is_red(run)]:
        detail = "\n\n".join(map(_describe_failure, red))
        if all(_cannot_run_on_base_either(run, candidate.task) for run in red):
            return Checked(
                tree, runs, "blocked", f"The checks cannot run on the base either. {detail}"
            )
        return Checked(tree, runs, "failed", detail)
    test = next((run for run in runs if run.name == "test"), None)
    tested = any(run.outcome == "passed" for run in ([test] if test else runs))
    return Checked(tree, runs, "passed" if tested else "no_tests")


def _cannot_run_on_base_either(run: CheckRun, task: Task) -> bool:
    on_base = task.base_check.runs if task.base_check else []
    same = any((each.command, each.outcome) == (run.command, run.outcome) for each in on_base)
    return same and run.outcome in ("unstartable", "timeout")


def _describe_failure(run: CheckRun) -> str:
    how = f"exited with status {run.exit_code}"
    if run.outcome == "timeout":
        how = f"timed out after {run.seconds:.0f} s ([checks] timeout)"
    where = "" if run.cwd == "." else f" in {run.cwd}"
    return f"`{run.command}`{where} {how}:\n{run.output or '(no output)'}"
