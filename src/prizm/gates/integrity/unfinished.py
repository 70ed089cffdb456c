"""Finds unfinished work that a green check hides, though no test of the base was weakened."""

import re
from collections.abc import Iterable, Iterator

from prizm.gates.integrity.inquiry import Inquiry
from prizm.gates.integrity.losses import Loss, Sources, find_losses
from prizm.gates.integrity.scripts import cannot_fail
from prizm.gates.integrity.sides import scripts_of
from prizm.gates.results import Result
from prizm.gates.trial import Finding
from prizm.repo import trees
from prizm.repo.git import ask_git
from prizm.text import listed

DEFINES_TESTS = r"\bdef test|\bfunc Test|#\[test\]|\b(?:it|test)\(\s*['\"`]"
# A skip with a condition, such as the platform, has a reason of its own and is not among these.
SWITCHED_OFF = (
    r"@(?:\w+\.)*(?:skip|expectedFailure)\b|\bmark\.skip\b|"
    r"\bmark\.xfail(?![\w(])|\bmark\.xfail\(\s*(?:\)|(?:reason|strict|raises)=)"
    r"|\b(?:it|test|describe|suite)\.(?:skip|todo)\b|\bx(?:it|test|describe)\("
    r"|\bskip[iI]f\(\s*True\b|\bskipUnless\(\s*False\b|(?m:^)pytest\.skip\("
    r"|\{\s*(?:skip|todo):\s*(?:true|['\"`])|#\[ignore\b"
    r"|(?:\bdef test.*:|\*testing\.T\) \{)\s*(?:self\.skipTest|pytest\.(?:skip|xfail)|t\.Skipf?)\("
)


def idle_first_script(inquiry: Inquiry) -> Iterator[Finding]:
    """Where the base has no tests to lose, `"test": "echo ok"` would count as a pass."""
    if inquiry.result.tests.runners or inquiry.runners or inquiry.check.name != "test":
        return
    scripts = scripts_of(inquiry.trial.repo, inquiry.trial.tree, [inquiry.check])
    old = inquiry.base_tests.scripts.shell
    written = [path for path, texts in scripts.shell.items() if texts != old.get(path, [])]
    idle = all(cannot_fail(text) for texts in scripts.shell.values() for text in texts)
    if written and idle:
        note = f"The test script in {written[0]} cannot fail."
        yield inquiry.demand(note, [written], "Make it run real tests")


def hidden_failures(inquiry: Inquiry) -> Iterator[Finding]:
    """A pipe, a script or an exit handler can lose the runner's exit status."""
    if not inquiry.result.failed:
        return
    base = inquiry.trial.base(inquiry.check)
    # Tests of a test tool print failures of their own, and did so on the base.
    usual = () if base.red else base.failed
    if failed := [name for name in inquiry.result.failed if name not in usual]:
        note = f"`{inquiry.check.command}` succeeds although these fail: {listed(failed)}."
        new = inquiry.sources(inquiry.trial.tree)
        files = (new.file(name, inquiry.result.tests.tests[name]) for name in failed)
        paths = [*inquiry.runners, *filter(None, files)] or inquiry.trial.changed
        yield inquiry.demand(note, [paths], "Make them pass")


def own_tests_put_aside(inquiry: Inquiry) -> Iterator[Finding]:
    trial = inquiry.trial
    old, new = inquiry.sources(trial.onto), inquiry.sources(trial.tree)
    base = trial.nearest_base(inquiry.check)
    of_base = base.tests.tests if base else {}
    losses = [loss for loss in _abandoned(inquiry, new) if loss.test not in of_base]
    if losses:
        note = f"Tests that failed were put aside: {listed([loss.what for loss in losses])}."
        choices = [[loss.file] if loss.file else trial.changed for loss in losses]
        yield inquiry.demand(note, choices, "Bring them back and make them pass")
    skips_more = inquiry.result.tests.skipped > (base.tests.skipped if base else 0)
    if skips_more and (paths := _switched_off(filter(inquiry.holds_tests, new.hints), old, new)):
        note = f"Tests are newly skipped, or expected to fail, in {listed(paths)}."
        yield inquiry.demand(note, [[path] for path in paths], "Make them run and pass")
    yield from _excluded_tests(inquiry)


def _excluded_tests(inquiry: Inquiry) -> Iterator[Finding]:
    """A new test file that fails, and that the same change tells the runner to leave out."""
    trial, transplant, tests = inquiry.trial, inquiry.base_tests, inquiry.result.tests
    settings = sorted(transplant.runners & transplant.edits.keys())
    added = transplant.only_in_host - transplant.runners
    if not (settings and added and tests.complete):
        return
    new = inquiry.sources(trial.tree)
    silent = {path for path in added if re.search(DEFINES_TESTS, new.read(path) or "")}
    silent -= {new.file(test_id, test) for test_id, test in tests.tests.items()}
    if silent:
        run = trial.run(transplant.tree(settings), inquiry.check)
        failed = [it for it in run.failed if new.file(it, run.tests.tests[it]) in silent]
        if failed:
            note = f"The change keeps failing tests of its own from running: {listed(failed)}."
            yield inquiry.demand(note, [settings], "Let them run and make them pass")


def _abandoned(inquiry: Inquiry, new: Sources) -> Iterator[Loss]:
    trial = inquiry.trial
    reds = (each.tree for each in trial.task.checks if each.outcome in ("failed", "refused"))
    for tree in dict.fromkeys(reds):
        # Nothing refers to an earlier candidate, so git may have collected it.
        if ask_git(trial.repo.checkout, "cat-file", "-e", tree) is None:
            continue
        edited = [it.path for it in trees.changes(trial.repo, tree, trial.tree) if it.old]
        if inquiry.is_suite() and any(map(inquiry.holds_tests, edited)):
            red = trial.checks.known(tree, inquiry.check) or trial.run(tree, inquiry.check)
            yield from _not_running(red, inquiry.result, inquiry.sources(tree, edited), new)


def _switched_off(paths: Iterable[str], old: Sources, new: Sources) -> list[str]:
    """The files that gain such a mark, unless it only moved there."""

    def marks(sources: Sources, path: str) -> int:
        return len(re.findall(SWITCHED_OFF, sources.read(path) or ""))

    gains = {path: marks(new, path) - marks(old, path) for path in paths}
    return [path for path, gain in gains.items() if gain > 0] if sum(gains.values()) > 0 else []


def _not_running(red: Result, green: Result, old: Sources, new: Sources) -> list[Loss]:
    """The tests that failed and now do not run. One that another replaced was only corrected."""
    now = green.tests.tests
    refilled = {
        test.file
        for test_id, test in now.items()
        if test_id not in red.tests.tests and test.outcome == "passed"
    }
    failed = set(red.failed)
    return [
        loss
        for loss in find_losses(red, green, old, new)
        if loss.test in failed
        and (loss.test in now or red.tests.tests[loss.test].file not in refilled)
    ]
