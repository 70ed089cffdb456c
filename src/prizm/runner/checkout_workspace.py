"""Checkout mode: the task is worked on in the user's checkout and branch, beside their edits.

A ref holds the checkout as it would be without the task. The task's change is whatever differs
from that, and is kept on the task's branch, which is never checked out.
"""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.lifecycle import DOCS, KIT
from prizm.lifecycle.events import Snapshot
from prizm.lifecycle.validity import is_under
from prizm.records.status import read_statuses
from prizm.records.store import Store
from prizm.repo import landing, trees
from prizm.repo.git import ask_git, records
from prizm.repo.merging import merge_code
from prizm.repo.repository import Repository
from prizm.repo.snapshots import snapshot_of
from prizm.repo.worktree import as_pattern
from prizm.runner.workspace import Workspace
from prizm.text import listed

# Each checkout has its own. Its parent is HEAD as last seen, and its subject the task's branch.
WITHOUT_TASK = "refs/worktree/prizm/without-task"
LARGE_FILE_BYTES = 10 * 2**20


class _Users(Struct):
    """What was there at the start, and is not worth reading into git."""

    large_files: list[str] = []
    strays: list[str] = []


def require_free(repo: Repository) -> None:
    """Two tasks in one checkout would each take the other's edits for its own."""
    branch = ask_git(repo.checkout, "log", "-1", "--no-show-signature", "--format=%s", WITHOUT_TASK)
    for status in read_statuses(Store(repo)) if branch else ():
        if status.branch == branch and status.status not in ("completed", "skipped"):
            raise PrizmError(
                f"{status.id} is still under way in this checkout.",
                remedy=f"run `prizm next {status.id}` to finish it, or `prizm skip {status.id}`.",
            )


class CheckoutWorkspace(Workspace):
    def create(self, base: str) -> None:
        self.open()
        require_free(self.repo)
        self.snapshots.forget_index()
        self.local_docs.lend(base)
        if self.task.created.adopts_edits:
            self._keep(trees.tree_of(self.repo, base), base)
            return
        untracked = records(self.repo.git("ls-files", "-z", "--others", "--exclude-standard"))
        large = [it for it in untracked if (self.folder / it).lstat().st_size > LARGE_FILE_BYTES]
        files, strays = self._read(base, _Users(large))
        write_atomically(self.scratch / "users.json", msgspec.json.encode(_Users(large, strays)))
        self._keep(files, base)

    def open(self) -> str | None:
        branch = self.task.created.base_branch
        if self.repo.current_branch() != branch:
            raise PrizmError(
                f"The task's checkout is no longer on `{branch}`.",
                remedy=f"run `git switch {branch}`.",
            )
        return None

    def is_entered(self) -> bool:
        on_base = self.repo.current_branch() == self.task.created.base_branch
        return on_base and not self.task.landed and self._kept() is not None

    def snapshot(self, base: str | None = None) -> Snapshot:
        if base is None:
            assert self.task.snapshot
            base = self.task.snapshot.base
        head, without, files, strays = self._look()
        # Staying on the task's base keeps its review when the user commits something else.
        for onto in dict.fromkeys((base, head)):
            merged = merge_code(self.repo, without, trees.tree_of(self.repo, onto), files)
            if merged.clean:
                self.snapshots.save_on_branch(onto, merged.tree, self.wip_message)
                return snapshot_of(self.repo, onto, merged.tree, strays)
        raise self._tangled(merged.conflicts)

    def sync(self) -> None:
        wanted = self.task.snapshot
        assert wanted
        current = self.snapshot()
        _, without, files, _ = self._look()
        merged = merge_code(self.repo, trees.tree_of(self.repo, wanted.base), without, wanted.tree)
        stale = set(trees.changed_paths(self.repo, current.tree, wanted.tree))
        if tangled := stale.intersection(merged.conflicts):
            raise self._tangled(sorted(tangled))
        restored = self._taking(files, merged.tree, stale)
        self.worktree.git("read-tree", "-m", "-u", files, restored, index=self.snapshots.index)
        self.snapshots.save_on_branch(wanted.base, wanted.tree, self.wip_message)
        self.write_artifacts(documents=True)

    def reassign(self, *, include: list[str], exclude: list[str]) -> None:
        """Count all uncommitted edits under some paths as the task's, or as the user's."""
        head, without, files, _ = self._look()
        for source, folders in ((head, include), (files, exclude)):
            paths = trees.changed_paths(self.repo, without, source)
            chosen = [it for it in paths if any(is_under(it, each) for each in folders)]
            without = self._taking(without, source, chosen)
        self._keep(without, head)

    def land(self, commit: str) -> bool:
        self.open()
        return landing.advance_under_edits(self.repo, self.task.created.base_branch, commit)

    def leave(self) -> str | None:
        if self.task.snapshot is None:
            return None
        return f"its work stays in the checkout, with a copy on {self.task.created.branch}"

    def remove(self) -> None:
        if self._kept():
            self.repo.git("update-ref", "-d", WITHOUT_TASK)

    def ignored_files(self) -> list[str]:
        # The user's own ignored files are many, and the agent's cannot be told from them.
        return []

    def comparison(self) -> str:
        return f"{super().comparison()} {self.task.created.branch}"

    def _look(self) -> tuple[str, str, str, list[str]]:
        """HEAD, the files as they would be without the task, the files, and the task's strays."""
        self.open()
        head, kept = self.repo.require_tip(self.task.created.base_branch), self._kept()
        if kept is None:
            raise PrizmError(
                "Another task has used this checkout since, so the edits cannot be told apart.",
                remedy=f"take what you want from {self.task.created.branch}, and start afresh.",
            )
        without, last_head = kept
        saved = self.scratch / "users.json"
        users = msgspec.json.decode(saved.read_bytes(), type=_Users) if saved.exists() else _Users()
        files, strays = self._read(head, users)
        if head != last_head:
            merged = merge_code(
                self.repo,
                trees.tree_of(self.repo, last_head),
                without,
                trees.tree_of(self.repo, head),
            )
            without = self._taking(merged.tree, head, merged.conflicts)
            self._keep(without, head)
        # Lists and other tasks' artifacts are never this task's to commit.
        own = (self.task.created.artifact_dir, DOCS)
        foreign = [
            path
            for path in trees.changed_paths(self.repo, without, files)
            if is_under(path, KIT) and not any(is_under(path, each) for each in own)
        ]
        without = self._taking(without, files, foreign)
        return head, without, files, [path for path in strays if path not in users.strays]

    def _read(self, head: str, users: _Users) -> tuple[str, list[str]]:
        left_out = [*users.large_files, *[DOCS] * self.local_docs.in_use]
        return self.snapshots.read(head, map(as_pattern, left_out))

    def _taking(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """`tree`, with these paths as `source` has them."""
        if not (chosen := set(paths)):
            return tree
        differences = trees.changes(self.repo, tree, source)
        edits = {each.path: each.new for each in differences if each.path in chosen}
        return trees.edit_tree(self.repo, tree, edits)

    def _keep(self, without: str, head: str) -> None:
        commit = trees.commit_tree(self.repo, without, [head], self.task.created.branch)
        self.repo.git("update-ref", WITHOUT_TASK, commit)

    def _kept(self) -> tuple[str, str] | None:
        shown = ("log", "-1", "--no-show-signature", "--format=%T %P %s", WITHOUT_TASK)
        tree, head, branch = (ask_git(self.folder, *shown) or "- - -").split()
        return (tree, head) if branch == self.task.created.branch else None

    def _tangled(self, paths: Iterable[str]) -> PrizmError:
        return PrizmError(
            f"The task's edits overlap uncommitted edits of the user's in {listed(list(paths))}.",
            remedy="undo the task's edits there, or take the user's into the task with "
            f"`prizm next {self.task.id} --include PATH`.",
        )
