"""What the integrity gates know of one green check, and how they ask for a declaration."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, partial

from prizm.gates.integrity.losses import Sources
from prizm.gates.integrity.sides import Transplant, read_text
from prizm.gates.results import Result
from prizm.gates.runners import is_test_file
from prizm.gates.trial import Finding, Trial
from prizm.lifecycle.validity import is_under
from prizm.repo import trees
from prizm.repo.git import records
from prizm.text import listed

DECLARE = "if the task itself calls for this, declare each path in `test_changes`, with the reason."


class Inquiry:
    def __init__(self, trial: Trial, result: Result) -> None:
        self.trial, self.result, self.check = trial, result, result.check
        self.config = trial.checks.config.checks
        self.base_tests = Transplant(
            trial.repo, self.config, [self.check], donor=trial.onto, host=trial.tree
        )
        # The existing tests and runner files that the change alters.
        self.touched = sorted(filter(self._matters, self.base_tests.edits))
        self.runners = [path for path in self.touched if path in self.base_tests.runners]

    def is_suite(self) -> bool:
        """A linter or formatter has no say about the base's tests."""
        scripts = self.base_tests.scripts
        return bool(
            self.result.tests.runners
            or re.search(r"test|spec|e2e", f"{self.check.name} {self.check.command}")
            or {*scripts.files, *scripts.shell} & set(self.touched)
        )

    def holds_tests(self, path: str) -> bool:
        return path.endswith(".rs") or is_test_file(path, self.config.test_files)

    def demand(self, note: str, choices: list[list[str]], remedy: str = "") -> Finding:
        choices = [list(paths) for paths in dict.fromkeys(map(tuple, choices))]
        if undeclared := sorted({it[0] for it in choices if not self.declarations(*it)}):
            paths = listed(undeclared, 50)
            advice = f"{remedy} ({paths})" if remedy else f"Undo that in {paths}"
            return Finding(note, f"{advice}, or, {DECLARE}", undeclared)
        declared = self.declarations(*(path for paths in choices for path in paths))
        return Finding(f"{note} Declared for {listed(declared)}.", declared=declared)

    def declarations(self, *paths: str) -> list[str]:
        """As the agent wrote them. A renamed file goes by either name."""
        trial = self.trial
        moves = trees.changes(trial.repo, trial.onto, trial.tree, renames=True)
        names = {*paths, *(move.path for move in moves if move.renamed_from in paths)}
        reasoned = (path for path, reason in trial.task.test_changes.items() if reason.strip())
        return [it for it in reasoned if any(_covers(it, name) for name in names)]

    def sources(self, tree: str, likely: Sequence[str] = ()) -> Sources:
        read = cache(partial(read_text, self.trial.repo, tree))
        hints = [
            path
            for path in self.trial.changed
            if path in self.base_tests.edits or path.endswith(".rs")
        ]
        return Sources(read, [*filter(self.holds_tests, likely), *hints], self.check.cwd)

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


def _covers(declared: str, path: str) -> bool:
    """Agents also name a folder, a pattern, one test in a file, or an absolute path."""
    declared = re.sub(r"::.*|:\d+$", "", declared.strip())
    declared = declared and posixpath.normpath(declared)
    is_absolute = declared.startswith("/") and declared.endswith(f"/{path}")
    return is_under(path, declared) or fnmatchcase(path, declared) or is_absolute
