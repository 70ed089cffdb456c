"""The merge queue. Each entry is checked on top of those ahead of it, and they land in order."""

import threading

from msgspec import Struct

from prizm.lifecycle.events import Snapshot
from prizm.repo import trees
from prizm.repo.merging import Merged, merge_code
from prizm.repo.repository import Repository

# The user's own commits send no signal, so waiting entries look this often.
TIP_POLL_SECONDS = 0.25


class Place(Struct, frozen=True):
    """What a task would land, if all that is ahead of it lands."""

    tip: str
    onto: str
    merged: Merged
    first: bool
    version: int


class _Entry(Struct):
    snapshot: Snapshot
    # A tree of this entry that failed its checks. Those behind do not build on it.
    red_tree: str | None = None


class MergeQueue:
    def __init__(self, repo: Repository, branch: str) -> None:
        self.repo = repo
        self.branch = branch
        self.entries: dict[str, _Entry] = {}
        self.version = 0
        self.changed = threading.Condition()

    def place(self, task_id: str, snapshot: Snapshot) -> Place:
        """Joins at the back, or keeps the task's position."""
        with self.changed:
            entry = self.entries.setdefault(task_id, _Entry(snapshot))
            if (entry.snapshot.base, entry.snapshot.code) != (snapshot.base, snapshot.code):
                entry.snapshot = snapshot
                self._announce()
            tip = self.repo.require_tip(self.branch)
            onto, first = trees.code_of(self.repo, tip), True
            for other in self.entries.values():
                base = trees.code_of(self.repo, other.snapshot.base)
                merged = merge_code(self.repo, base, onto, other.snapshot.code)
                if other is entry:
                    break
                if merged.clean and merged.tree != other.red_tree:
                    onto, first = merged.tree, False
            return Place(tip, onto, merged, first, self.version)

    def mark_red(self, task_id: str, tree: str) -> None:
        with self.changed:
            self.entries[task_id].red_tree = tree
            self._announce()

    def leave(self, task_id: str) -> None:
        with self.changed:
            if self.entries.pop(task_id, None):
                self._announce()

    def wait_for_change(self, place: Place) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.version != place.version, TIP_POLL_SECONDS)

    def _announce(self) -> None:
        self.version += 1
        self.changed.notify_all()
