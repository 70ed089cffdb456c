"""Holds a green change against the base's tests. What they do not bear out must be declared."""

from collections.abc import Iterator

from prizm.gates.integrity.inquiry import DECLARE, Inquiry
from prizm.gates.integrity.losses import Loss, find_losses
from prizm.gates.integrity.scripts import is_disarmed
from prizm.gates.integrity.sides import scripts_of
from prizm.gates.integrity.unfinished import hidden_failures, idle_first_script, own_tests_put_aside
from prizm.gates.results import Result
from prizm.gates.trial import Finding, Trial, describe_failure, unfit_worktree
from prizm.text import listed


def integrity_findings(trial: Trial, results: list[Result]) -> list[Finding]:
    return [finding for result in results for finding in _findings(Inquiry(trial, result))]


def _findings(inquiry: Inquiry) -> Iterator[Finding]:
    if inquiry.touched and inquiry.is_suite():
        yield _run_base_tests(inquiry)
        yield from _disarmed_runners(inquiry)
    yield from idle_first_script(inquiry)
    yield from hidden_failures(inquiry)
    lost = list(_lost_tests(inquiry))
    yield from lost
    # Otherwise one skip would be refused twice.
    if not any(finding.refusal for finding in lost):
        yield from own_tests_put_aside(inquiry)


def _run_base_tests(inquiry: Inquiry) -> Finding:
    subject = f"The base's versions of {listed(inquiry.touched)}"
    outcome = _failure_with(inquiry, list(inquiry.base_tests.edits))
    if outcome is None:
        return Finding(f"{subject} pass with the new code.")
    told, culprits = outcome
    if inquiry.trial.fails_outside_checkout(inquiry.check):
        return unfit_worktree(inquiry.check, "the base's tests could not be run on the new code")
    undeclared = [path for path in inquiry.touched if not inquiry.declarations(path)]
    if culprits and not set(culprits) & set(undeclared):
        undeclared = []
    elif 0 < len(undeclared) < len(inquiry.touched):
        # The declared files may explain it all, as a fixture or a snapshot can.
        rest = _failure_with(inquiry, undeclared)
        (told, culprits), undeclared = rest or (told, []), undeclared if rest else []
    if undeclared:
        paths = culprits or undeclared
        note = f"The base's versions of {listed(paths)} fail with the new code."
        return Finding(note, f"Make the code pass them, or, {DECLARE}\n{told}", paths)
    declared = inquiry.declarations(*culprits or inquiry.touched)
    note = f"The base's tests fail with the new code, as declared for {listed(declared)}."
    return Finding(note, declared=declared)


def _failure_with(inquiry: Inquiry, restored: list[str]) -> tuple[str, list[str]] | None:
    """What went wrong, and the files to blame, if the failed tests show that."""
    result = inquiry.trial.run(inquiry.base_tests.tree(restored), inquiry.check)
    if not result.red:
        return None
    old = inquiry.sources(inquiry.trial.onto)
    files = {old.file(test_id, result.tests.tests[test_id]) for test_id in result.failed}
    culprits = [path for path in inquiry.touched if path in files and path in restored]
    certain = result.tests.failures_stand_alone and len(culprits) == len(files)
    return describe_failure(result), culprits if certain else []


def _disarmed_runners(inquiry: Inquiry) -> Iterator[Finding]:
    """The base's tests may pass today, and still never be heard again."""
    if not inquiry.runners:
        return
    old, new = (
        inquiry.base_tests.scripts,
        scripts_of(inquiry.trial.repo, inquiry.trial.tree, [inquiry.check]),
    )
    for path in inquiry.runners:
        if is_disarmed(old.shell.get(path, []), new.shell.get(path, [])):
            yield inquiry.demand(f"A test script in {path} can no longer fail.", [[path]])


def _lost_tests(inquiry: Inquiry) -> Iterator[Finding]:
    trial, check = inquiry.trial, inquiry.check
    touches_suite = bool(inquiry.touched) and inquiry.is_suite()
    before = None if touches_suite else trial.nearest_base(check)
    # A conversation's base is not checked beforehand, nor is a check that `paths` call for.
    if before is None and (touches_suite or check.name == "test" or inquiry.result.tests.runners):
        before = trial.base(check)
    losses = _losses(inquiry, before) if before else []
    if any(not inquiry.runners and loss.file not in trial.changed for loss in losses):
        # Nothing in the change accounts for it, so the machine may have changed instead.
        losses = _losses(inquiry, trial.run_afresh(trial.onto, check))
    if losses:
        note = f"Tests were lost: {listed([loss.what for loss in losses])}."
        yield inquiry.demand(note, [_accountable(inquiry, loss) for loss in losses])


def _losses(inquiry: Inquiry, before: Result) -> list[Loss]:
    old, new = inquiry.sources(inquiry.trial.onto), inquiry.sources(inquiry.trial.tree)
    return find_losses(before, inquiry.result, old, new)


def _accountable(inquiry: Inquiry, loss: Loss) -> list[str]:
    """The paths of which any one may be declared for it, the likeliest first."""
    if loss.file in inquiry.trial.changed:
        return [loss.file]
    own = [loss.file] if loss.file else []
    return [
        *inquiry.runners,
        *own,
        *([] if own and inquiry.runners else inquiry.touched),
    ] or inquiry.trial.changed
