"""Puts changes to a real repository before the test stage's gates, without the CLI or an agent."""

import os
from textwrap import dedent

from prizm.gates.benches import lease_bench
from prizm.gates.checks import Checks
from prizm.gates.verdict import Candidate, judge
from prizm.lifecycle.events import FORMAT, BaseChecked, Created
from prizm.lifecycle.replies import Brief
from prizm.lifecycle.task import Task
from prizm.project.config import load_config
from prizm.repo import trees
from prizm.repo.repository import Repository


def use_environment(monkeypatch, env):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)


def refused(checked):
    assert checked.outcome == "refused", checked
    return checked.paths


def passed(checked):
    assert (checked.outcome, checked.holds) == ("passed", []), checked
    return checked.needed_test_changes


class Court:
    def __init__(self, project):
        self.project = project
        self.repo = Repository.find(project.root)
        self.notices = []

    def start(self, command, files, *, check_base=True, **settings):
        """Commit the base and check it, as a run does and a conversation does not."""
        self.project.configure(checks={"test": command, **settings}, workspace={"setup": ""})
        self.files = {path: dedent(text) for path, text in files.items()}
        self.tip = self.project.commit(self.files)
        self.base = trees.code_of(self.repo, self.tip)
        self.checks = Checks(self.repo, load_config(self.project.root), self.notices.append)
        self.base_check = None
        if check_base:
            runs = self.checks.run_all(self.base, [], lambda: self.lease(self.base), lambda: False)
            self.base_check = BaseChecked(self.base, runs)
        return self

    def lease(self, tree):
        return lease_bench(self.repo, self.checks.config, tree, self.tip, lambda: False)

    def judge(self, edits, *, kind="feature", declares=(), reason="it had to", earlier=()):
        """An edit is a file's new text, an (old, new) pair to replace in it, or None to delete."""
        brief = Brief("T-001", kind, "A task", "")
        task = Task(Created(FORMAT, "uid", brief, True, "worktree", "main", "dev/T-001", "specs"))
        task.base_check = self.base_check
        task.test_changes, task.checks = dict.fromkeys(declares, reason), list(earlier)
        entries = {path: self._entry(path, edit) for path, edit in edits.items()}
        tree = trees.edit_tree(self.repo, self.base, entries)
        return judge(self.checks, Candidate(task, self.base, tree, self.lease, lambda: False))

    def _entry(self, path, edit):
        if edit is None:
            return None
        text = dedent(edit) if isinstance(edit, str) else self.files[path]
        for old, new in (
            [] if isinstance(edit, str) else [edit] if isinstance(edit, tuple) else edit
        ):
            assert old in text
            text = text.replace(old, new)
        mode = "100755" if text.startswith("#!") else "100644"
        return trees.Entry(mode, trees.write_blob(self.repo, text.encode()))
