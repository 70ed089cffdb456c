"""Removes what finished tasks and checks have left. Whatever holds unlanded work stays."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import try_lock, unlock
from prizm.gates.lanes import lane
from prizm.lifecycle.events import CleanedUp, Noted
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.records.journal import Journal
from prizm.records.status import read_statuses
from prizm.records.store import Store, TaskFolder
from prizm.records.views import Views, workspace_folder
from prizm.repo.landing import checkout_of
from prizm.repo.repository import Repository
from prizm.repo.worktree import Worktree, worktree_list_lock
from prizm.runner.committing import tidy_up
from prizm.runner.turns import reviewer_folder
from prizm.runner.workspace import Workspace


class Leftover(Struct, frozen=True):
    what: str
    # None for what is removed.
    kept_because: str | None = None


class Cleaner:
    def __init__(self, repo: Repository, config: Config, *, dry_run: bool) -> None:
        self.repo = repo
        self.config = config
        self.dry_run = dry_run
        self.store = Store(repo)
        # Names that a task's record accounts for, and that need no further look.
        self.folders: set[Path] = set()
        self.branches: set[str] = set()

    def clean(self) -> Iterator[Leftover]:
        # First, because a checking worktree that was killed while it committed is on a branch.
        yield from self._benches()
        finished: list[tuple[TaskFolder, Task]] = []
        listing = self.repo.git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
        existing = set(listing.splitlines())
        has_reviewers = any(self.repo.worktrees.glob("reviewers/*"))
        for status in read_statuses(self.store):
            # Most tasks have left nothing, and their journals need not be read.
            is_done = status.status == "completed" and not status.workspace
            if not is_done or status.branch in existing or has_reviewers:
                yield from self._task(self.store.folder(status.id), finished)
        for path in sorted(self.store.archive.glob("*/journal.jsonl")):
            with suppress(PrizmError):
                finished.append((TaskFolder(path.parent), Journal(path).task))
        candidates = existing - self.branches
        for folder, task in finished:
            if task.created.branch in candidates and self._made_its_branch(folder, task):
                candidates.remove(task.created.branch)
                yield self._branch(task)
            if not self.dry_run:
                shutil.rmtree(reviewer_folder(self.repo, task), ignore_errors=True)
        for path in sorted(set(self.repo.worktrees.glob("*/")) - self.folders):
            if path.name != "reviewers":
                yield Leftover(str(path), "no task's record says that it is finished")

    def _benches(self) -> Iterator[Leftover]:
        for path in sorted(self.repo.worktrees.glob("*/")):
            if not re.fullmatch(r"(check|commit)-\d+", path.name):
                continue
            self.folders.add(path)
            what = f"the checking worktree {path.name}"
            if (lock := try_lock(path.with_suffix(".lock"))) is None:
                yield Leftover(what, "it is in use")
                continue
            try:
                if not self.dry_run:
                    Worktree(self.repo, path).remove()
            except OSError as error:
                yield Leftover(what, f"it cannot be removed: {error}")
            else:
                yield Leftover(what)
            finally:
                unlock(lock)

    def _task(
        self, folder: TaskFolder, finished: list[tuple[TaskFolder, Task]]
    ) -> Iterator[Leftover]:
        what = f"the work of {folder.path.name}"
        try:
            task = Journal(folder.journal).task
            if task.cleaned_up:
                finished.append((folder, task))
                return
            self.folders.add(workspace_folder(self.repo, task))
            self.branches.add(task.created.branch)
            if not (self.repo.tip(task.created.branch) or self._has_worktree(task)):
                return
            what = f"{what} on {task.created.branch}"
            if not task.landed:
                yield Leftover(what, "it has not landed")
            else:
                yield from self._untidy_task(folder, what)
        except (PrizmError, OSError) as error:
            yield Leftover(what, error.cause if isinstance(error, PrizmError) else str(error))

    def _untidy_task(self, folder: TaskFolder, what: str) -> Iterator[Leftover]:
        """One that landed in a run which was then killed."""
        with folder.claimed():
            journal = Journal(folder.journal)
            task, base = journal.task, journal.task.created.base_branch
            if task.cleaned_up or not task.committed:
                return
            if not self.repo.is_ancestor(task.committed.commit, f"refs/heads/{base}"):
                yield Leftover(what, f"its commit is no longer on {base}")
                return
            if task.created.mode == "branch":
                yield Leftover(what, f"it used your checkout; run `prizm resume {task.id}`")
                return
            if not self.dry_run:
                with lane(self.repo, workspace_folder(self.repo, task)) as own_lane:
                    workspace = Workspace(self.config, task, folder, own_lane, lambda: False, [])
                    for note in tidy_up(workspace):
                        journal.append(Noted(note))
                if not task.halt:
                    journal.append(CleanedUp())
                Views(self.repo, folder, journal).refresh()
        yield Leftover(f"the worktree of {task.id}")
        if not self.dry_run and self.repo.tip(task.created.branch):
            yield Leftover(
                f"the branch {task.created.branch}", "it has edits made after the commit"
            )

    def _has_worktree(self, task: Task) -> bool:
        return task.created.mode == "worktree" and workspace_folder(self.repo, task).exists()

    def _made_its_branch(self, folder: TaskFolder, task: Task) -> bool:
        """The name was free once the task had landed, and the user may have taken it."""
        saved = folder.path / "workspace" / "last-saved"
        ref = f"refs/heads/{task.created.branch}"
        return saved.exists() and self.repo.is_ancestor(saved.read_text().partition(" ")[0], ref)

    def _branch(self, task: Task) -> Leftover:
        branch, base = task.created.branch, task.created.base_branch
        what = f"the branch {branch}"
        if not self.repo.is_ancestor(f"refs/heads/{branch}", f"refs/heads/{base}"):
            return Leftover(what, f"it has work of {task.id} that is not on {base}")
        if place := checkout_of(self.repo, branch):
            return Leftover(what, f"it is checked out in {place}")
        try:
            if not self.dry_run:
                with worktree_list_lock(self.repo):
                    self.repo.git("branch", "--quiet", "-D", "--", branch)
        except PrizmError as error:
            return Leftover(what, error.cause)
        return Leftover(what)
