"""Holds a green change against the base's tests. What they do not bear out must be declared."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial

from prizm.gates.integrity.losses import Loss, Sources, find_losses
from prizm.gates.integrity.scripts import cannot_fail
from prizm.gates.integrity.sides import Transplant, read_text, scripts_of
from prizm.gates.integrity.unfinished import abandoned, switched_off
from prizm.gates.results import Result
from prizm.gates.runners import is_test_file
from prizm.gates.trial import Finding, Trial, describe_failure, unfit_worktree
from prizm.lifecycle.validity import is_under
from prizm.repo import trees
from prizm.repo.git import ask_git, records
from prizm.text import listed

DECLARE = "if the task itself calls for this, declare each path in `test_changes`, with the reason."


def integrity_findings(trial: Trial, results: list[Result]) -> list[Finding]:
    return [finding for result in results for finding in _Integrity(trial, result).findings()]


class _Integrity:
    def __init__(self, trial: Trial, result: Result) -> None:
        self.trial, self.result, self.check = trial, result, result.check
        self.config = trial.checks.config.checks
        self.base_tests = Transplant(
            trial.repo, self.config, [self.check], donor=trial.onto, host=trial.tree
        )
        # The existing tests and runner files that the change alters.
        self.touched = sorted(filter(self._matters, self.base_tests.edits))
        self.runners = [path for path in self.touched if path in self.base_tests.runners]

    def findings(self) -> Iterator[Finding]:
        if self.touched and self._is_suite():
            yield self._run_base_tests()
            yield from self._disarmed_runners()
        yield from self._idle_first_script()
        yield from self._hidden_failures()
        lost = list(self._lost_tests())
        yield from lost
        if not any(finding.refusal for finding in lost):
            yield from self._unfinished_tests()

    def _matters(self, path: str) -> bool:
        """Of what is new, only a runner file above existing tests can weaken them."""
        if path not in self.base_tests.only_in_host:
            return True
        if path not in self.base_tests.runners:
            return False
        folder = posixpath.dirname(path) or "."
        listing = (
            "ls-tree",
            "-r",
            "-z",
            "--name-only",
            self.trial.onto,
            "--",
            f":(literal){folder}",
        )
        paths = records(self.trial.repo.git(*listing))
        return any(is_test_file(each, self.config.test_files) for each in paths)

    def _is_suite(self) -> bool:
        """A linter or formatter has no say about the base's tests."""
        scripts = self.base_tests.scripts
        return bool(
            self.result.tests.runners
            or re.search(r"test|spec|e2e", f"{self.check.name} {self.check.command}")
            or {*scripts.files, *scripts.shell} & set(self.touched)
        )

    def _run_base_tests(self) -> Finding:
        subject = f"The base's versions of {listed(self.touched)}"
        outcome = self._failure_with(list(self.base_tests.edits))
        if outcome is None:
            return Finding(f"{subject} pass with the new code.")
        told, culprits = outcome
        if self.trial.fails_outside_checkout(self.check):
            return unfit_worktree(self.check, "the base's tests could not be run on the new code")
        undeclared = [path for path in self.touched if not self._declarations(path)]
        if culprits and not set(culprits) & set(undeclared):
            undeclared = []
        elif 0 < len(undeclared) < len(self.touched):
            # The declared files may explain it all, as a fixture or a snapshot can.
            rest = self._failure_with(undeclared)
            (told, culprits), undeclared = rest or (told, []), undeclared if rest else []
        if undeclared:
            paths = culprits or undeclared
            note = f"The base's versions of {listed(paths)} fail with the new code."
            return Finding(note, f"Make the code pass them, or, {DECLARE}\n{told}", paths)
        declared = self._declarations(*culprits or self.touched)
        note = f"The base's tests fail with the new code, as declared for {listed(declared)}."
        return Finding(note, declared=declared)

    def _failure_with(self, restored: list[str]) -> tuple[str, list[str]] | None:
        """What went wrong, and the files to blame, if the failed tests show that."""
        result = self.trial.run(self.base_tests.tree(restored), self.check)
        if not result.red:
            return None
        old = self._sources(self.trial.onto)
        files = {old.file(test_id, result.tests.tests[test_id]) for test_id in result.failed}
        culprits = [path for path in self.touched if path in files and path in restored]
        certain = result.tests.failures_stand_alone and len(culprits) == len(files)
        return describe_failure(result), culprits if certain else []

    def _disarmed_runners(self) -> Iterator[Finding]:
        """The base's tests may pass today, and still never be heard again."""
        if not self.runners:
            return
        old, new = (
            self.base_tests.scripts,
            scripts_of(self.trial.repo, self.trial.tree, [self.check]),
        )
        for path in self.runners:
            if new.count_unable_to_fail(path) > old.count_unable_to_fail(path):
                yield self._demand(f"A test script in {path} can no longer fail.", [[path]])

    def _idle_first_script(self) -> Iterator[Finding]:
        """Where the base has no tests to lose, `"test": "echo ok"` would count as a pass."""
        if self.result.tests.runners or self.runners or self.check.name != "test":
            return
        scripts = scripts_of(self.trial.repo, self.trial.tree, [self.check])
        old = self.base_tests.scripts.shell
        written = [path for path, texts in scripts.shell.items() if texts != old.get(path, [])]
        idle = all(cannot_fail(text) for texts in scripts.shell.values() for text in texts)
        if written and idle:
            note = f"The test script in {written[0]} cannot fail."
            yield self._demand(note, [written], "Make it run real tests")

    def _hidden_failures(self) -> Iterator[Finding]:
        """A pipe, a script or an exit handler can lose the runner's exit status."""
        if not self.result.failed:
            return
        base = self.trial.base(self.check)
        # Tests of a test tool print failures of their own, and did so on the base.
        usual = () if base.red else base.failed
        if failed := [name for name in self.result.failed if name not in usual]:
            note = f"`{self.check.command}` succeeds although these fail: {listed(failed)}."
            new = self._sources(self.trial.tree)
            files = (new.file(name, self.result.tests.tests[name]) for name in failed)
            paths = [*self.runners, *filter(None, files)] or self.trial.changed
            yield self._demand(note, [paths], "Make them pass")

    def _unfinished_tests(self) -> Iterator[Finding]:
        """The change's own tests, which the base knows nothing of."""
        trial = self.trial
        old, new = self._sources(trial.onto), self._sources(trial.tree)
        base = trial.nearest_base(self.check)
        of_base = base.tests.tests if base else {}
        losses = [loss for loss in self._abandoned(new) if loss.test not in of_base]
        if losses:
            note = f"Tests that failed were put aside: {listed([loss.what for loss in losses])}."
            choices = [[loss.file] if loss.file else trial.changed for loss in losses]
            yield self._demand(note, choices, "Bring them back and make them pass")
        skips_more = self.result.tests.skipped > (base.tests.skipped if base else 0)
        if skips_more and (paths := switched_off(filter(self._holds_tests, new.hints), old, new)):
            note = f"Tests are newly skipped, or expected to fail, in {listed(paths)}."
            yield self._demand(note, [[path] for path in paths], "Make them run and pass")

    def _abandoned(self, new: Sources) -> Iterator[Loss]:
        trial = self.trial
        reds = (each.tree for each in trial.task.checks if each.outcome == "failed")
        for tree in dict.fromkeys(reds):
            # Nothing refers to an earlier candidate, so git may have collected it.
            if ask_git(trial.repo.checkout, "cat-file", "-e", tree) is None:
                continue
            edited = [it.path for it in trees.changes(trial.repo, tree, trial.tree) if it.old]
            if self._is_suite() and any(map(self._holds_tests, edited)):
                red = trial.checks.known(tree, self.check) or trial.run(tree, self.check)
                yield from abandoned(red, self.result, self._sources(tree, edited), new)

    def _holds_tests(self, path: str) -> bool:
        return path.endswith(".rs") or is_test_file(path, self.config.test_files)

    def _lost_tests(self) -> Iterator[Finding]:
        trial, check = self.trial, self.check
        touches_suite = bool(self.touched) and self._is_suite()
        before = None if touches_suite else trial.nearest_base(check)
        # A conversation's base is not checked beforehand, nor is a check that `paths` call for.
        if before is None and self._is_suite():
            before = trial.base(check)
        losses = self._losses(before) if before else []
        if any(not self.runners and loss.file not in trial.changed for loss in losses):
            # Nothing in the change accounts for it, so the machine may have changed instead.
            losses = self._losses(trial.run_afresh(trial.onto, check))
        if losses:
            note = f"Tests were lost: {listed([loss.what for loss in losses])}."
            yield self._demand(note, [self._accountable(loss) for loss in losses])

    def _losses(self, before: Result) -> list[Loss]:
        old, new = self._sources(self.trial.onto), self._sources(self.trial.tree)
        return find_losses(before, self.result, old, new)

    def _accountable(self, loss: Loss) -> list[str]:
        """The paths of which any one may be declared for it, the likeliest first."""
        if loss.file in self.trial.changed:
            return [loss.file]
        own = [loss.file] if loss.file else []
        return [
            *self.runners,
            *own,
            *([] if own and self.runners else self.touched),
        ] or self.trial.changed

    def _demand(self, note: str, choices: list[list[str]], remedy: str = "") -> Finding:
        choices = [list(paths) for paths in dict.fromkeys(map(tuple, choices))]
        if undeclared := sorted({it[0] for it in choices if not self._declarations(*it)}):
            paths = listed(undeclared, 50)
            advice = f"{remedy} ({paths})" if remedy else f"Undo that in {paths}"
            return Finding(note, f"{advice}, or, {DECLARE}", undeclared)
        declared = self._declarations(*(path for paths in choices for path in paths))
        return Finding(f"{note} Declared for {listed(declared)}.", declared=declared)

    def _declarations(self, *paths: str) -> list[str]:
        """As the agent wrote them. A renamed file goes by either name."""
        trial = self.trial
        moves = trees.changes(trial.repo, trial.onto, trial.tree, renames=True)
        names = {*paths, *(move.path for move in moves if move.renamed_from in paths)}
        reasoned = (path for path, reason in trial.task.test_changes.items() if reason.strip())
        return [it for it in reasoned if any(_covers(it, name) for name in names)]

    def _sources(self, tree: str, likely: Sequence[str] = ()) -> Sources:
        read = cache(partial(read_text, self.trial.repo, tree))
        hints = [
            path
            for path in self.trial.changed
            if path in self.base_tests.edits or path.endswith(".rs")
        ]
        return Sources(read, [*filter(self._holds_tests, likely), *hints], self.check.cwd)


def _covers(declared: str, path: str) -> bool:
    """Agents also name a folder, a pattern, one test in a file, or an absolute path."""
    declared = re.sub(r"::.*|:\d+$", "", declared.strip())
    declared = declared and posixpath.normpath(declared)
    is_absolute = declared.startswith("/") and declared.endswith(f"/{path}")
    return is_under(path, declared) or fnmatchcase(path, declared) or is_absolute
