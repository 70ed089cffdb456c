"""Where a task's agent works: a worktree of its own, on the task's branch."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.gates import setup
from prizm.gates.benches import Bench, lease_bench
from prizm.gates.lanes import Lane
from prizm.lifecycle import DOCS, KIT
from prizm.lifecycle.documents import MAX_DOCUMENT_BYTES, Documents, without_audit
from prizm.lifecycle.events import Snapshot
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.records.redaction import redact
from prizm.records.store import TaskFolder
from prizm.records.views import artifacts_of
from prizm.repo.git import run_git
from prizm.repo.landing import fast_forward
from prizm.repo.snapshots import LITTER, Snapshots
from prizm.repo.worktree import Worktree, as_pattern, worktree_list_lock
from prizm.runner.local_docs import LocalDocs

DOCUMENT_NAMES = ("spec.md", "plan.md")
REPORT_NAMES = ("review-report.md", "test-report.md")
# In the git folder of a worktree that a cluster's coordinator made, where no agent was to work.
NOT_SET_UP = "prizm-not-set-up"


class Workspace:
    in_place = False

    def __init__(
        self,
        config: Config,
        task: Task,
        records: TaskFolder,
        lane: Lane,
        should_stop: Callable[[], bool],
        bookkeeping: list[str],
    ) -> None:
        # Files that the run itself writes in the user's checkout, such as the task list.
        self.bookkeeping = bookkeeping
        self.repo = lane.repo
        self.config = config
        self.task = task
        self.lane = lane
        self.should_stop = should_stop
        self.folder = lane.folder
        self.artifact_dir = self.folder / task.created.artifact_dir
        self.worktree = Worktree(self.repo, self.folder)
        self.scratch = records.path / "workspace"
        self.snapshots = Snapshots(self.worktree, task.created.branch, self.scratch)
        self.local_docs = LocalDocs(self.repo, self.folder, self.scratch)
        self.wip_message = f"wip({task.id}): unfinished work, not yet checked"

    def create(self, base: str) -> None:
        self._check_out(base, base)

    def open(self) -> str | None:
        """Make a prepared task's workspace usable. Returns what the user should know, if any."""
        if self.is_entered():
            self._finish_setup()
            return None
        snapshot = self.task.snapshot
        assert snapshot
        note = "the workspace was gone, and was rebuilt from the last finished turn"
        if self.folder.exists():
            aside = self.folder.with_name(f"{self.folder.name}-damaged-{os.urandom(2).hex()}")
            self.folder.rename(aside)
            note = (
                f"the workspace was damaged and rebuilt; what it held is beside it, in {aside.name}"
            )
        self._check_out(self.repo.tip(self.task.created.branch) or snapshot.base, snapshot.tree)
        self.write_artifacts(documents=True)
        return note

    def _finish_setup(self) -> None:
        if (marker := self.worktree.git_dir / NOT_SET_UP).exists():
            self._provide(self.snapshot().tree)
            marker.unlink()

    def _provide(self, tree: str) -> None:
        setup.provide(self.worktree, tree, self.config, self.lane, self.should_stop)

    def is_entered(self) -> bool:
        """Whether the folder holds this task's work right now."""
        return self.worktree.is_intact() and setup.provided(self.worktree) is not None

    def _check_out(self, commit: str, tree: str) -> None:
        self.snapshots.forget_index()
        self.worktree.create(commit)
        if tree != commit:
            self.worktree.read_tree(tree)
        self._provide(tree)
        self.local_docs.lend(self.task.snapshot.base if self.task.snapshot else commit)

    def leave(self) -> str | None:
        """The task stops short. Returns where its work is."""
        return f"its work is on {self.task.created.branch}" if self.task.snapshot else None

    def land(self, commit: str) -> bool:
        """False if the base has moved."""
        return fast_forward(self.repo, self.task.created.base_branch, commit)

    def comparison(self) -> str:
        """What `git diff` needs to show the task's change."""
        assert self.task.snapshot
        return self.task.snapshot.base[:12]

    def remove(self) -> None:
        self.worktree.remove()

    def delete_branch(self) -> None:
        with worktree_list_lock(self.repo):
            run_git(self.repo.checkout, "branch", "--quiet", "-D", self.task.created.branch)

    def left_out(self) -> list[str]:
        provided = setup.provided(self.worktree)
        if provided is None:
            raise PrizmError(f"{self.folder} is no longer a worktree.", remedy="leave it in place.")
        return provided.patterns

    def snapshot(self, base: str | None = None) -> Snapshot:
        """Read the workspace, and keep what it holds on the task's branch."""
        if base is None:
            assert self.task.snapshot
            base = self.task.snapshot.base
        left_out = [*self.left_out(), *[as_pattern(DOCS)] * self.local_docs.in_use]
        if not self.in_place:
            self.worktree.remove_stale_locks()
        return self.snapshots.take(base, left_out, self.wip_message)

    def sync(self) -> None:
        """Make the files what the journal says. What they were stays in the branch's history."""
        assert self.task.snapshot
        self.snapshot()
        self.snapshots.restore(self.task.snapshot, self.wip_message)
        self.worktree.update_submodules()
        self.write_artifacts(documents=True)

    def ignored_files(self) -> list[str]:
        """What the agent made that no commit gets."""
        return self.worktree.untracked([*LITTER, *self.left_out(), as_pattern(KIT)])

    def lease(
        self, tree: str, parent: str, should_stop: Callable[[], bool], *, with_setup: bool = True
    ) -> AbstractContextManager[Bench]:
        return lease_bench(self.repo, self.config, tree, parent, should_stop, with_setup=with_setup)

    def documents(self) -> Documents:
        # As the journal has them, or a credential in one would pass for an edit every time.
        spec, plan = (redact(_read(self.artifact_dir / name)) for name in DOCUMENT_NAMES)
        return Documents(spec, without_audit(plan))

    def write_final_reports(self) -> None:
        """A spec or plan that a person has edited meanwhile is left as it is."""
        self.write_artifacts(documents=self.documents() == self.task.documents)

    def write_artifacts(self, *, documents: bool) -> None:
        """Rendered files are always replaced, so an agent's version of one never lands."""
        texts = artifacts_of(self.task)
        for name in (*DOCUMENT_NAMES * documents, *REPORT_NAMES):
            path = self.artifact_dir / name
            if name not in texts:
                path.unlink(missing_ok=True)
            elif _read(path) != texts[name]:
                write_atomically(path, texts[name].encode())


def _read(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(2 * MAX_DOCUMENT_BYTES)
