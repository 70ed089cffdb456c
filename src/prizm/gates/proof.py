"""A bug fix needs a check that fails on the old code, twice, and passes on the new."""

from collections.abc import Iterator

from prizm.gates.integrity.sides import Transplant
from prizm.gates.results import Result
from prizm.gates.trial import Finding, Trial, unfit_worktree
from prizm.lifecycle.events import Hold
from prizm.lifecycle.rules import MAX_REPAIRS
from prizm.text import listed

UNPROVEN = "No check fails repeatably on the old code, so nothing shows that the bug is fixed."
ASK = (
    "Add a test that fails because of the bug, and passes with the fix. If no test can show "
    "this bug, change nothing and say why: a person then decides."
)


def proof_finding(trial: Trial, results: list[Result]) -> Finding:
    for new, old in _runs_on_old_code(trial, results):
        if shown := _shown(old, new):
            if trial.fails_outside_checkout(new.check):
                return unfit_worktree(new.check, "the fix could not be proven")
            return Finding(f"Proof of the fix: {shown} twice on the old code, and not on the new.")
    task = trial.task
    if task.repairs >= MAX_REPAIRS or any(UNPROVEN in each.gates for each in task.checks):
        reason = "no check fails on the old code, so nothing shows that the bug is fixed"
        return Finding(UNPROVEN, hold=Hold("proof", reason))
    return Finding(UNPROVEN, ASK)


def _runs_on_old_code(trial: Trial, results: list[Result]) -> Iterator[tuple[Result, Result]]:
    config, checks = trial.checks.config.checks, [result.check for result in results]
    with_new_tests = Transplant(
        trial.repo, config, checks, donor=trial.tree, host=trial.onto
    ).tree()
    for new in (result for result in results if result.run.outcome == "passed"):
        old = trial.run(with_new_tests, new.check)
        # Unlike a failure, a timeout has not been tried a second time yet.
        if old.run.outcome == "timeout" and not old.crowded:
            old = trial.run_afresh(with_new_tests, new.check)
        yield new, old
        # A fix to the tests themselves can only show as a red base that turns green.
        if with_new_tests != trial.onto and (base := trial.base(new.check)).failed:
            yield new, base


def _shown(old: Result, new: Result) -> str | None:
    command = f"`{old.check.command}`"
    if old.run.outcome not in ("failed", "timeout"):
        return None
    if not old.failed:
        return None if old.flaky or new.flaky else f"{command} fails"
    cured = [test for test in old.failed if test not in new.flaky and new.clears(test)]
    if cured:
        return f"{listed(cured)} {'fails' if len(cured) == 1 else 'fail'}"
    # As when the test calls a function that the fix adds.
    unloaded = [test for test in old.failed if not old.tests.tests[test].name]
    return f"{listed(unloaded)} fails to load or compile" if unloaded else None
