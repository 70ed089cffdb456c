"""Worktrees share one stash, so an agent could drop the user's entries. Refs keep them alive."""

import threading

from prizm.repo.git import run_git
from prizm.repo.repository import Repository

PREFIX = "refs/prizm/stashes/"


class StashGuard:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.guarded: set[str] = set()
        self.lock = threading.Lock()

    def guard(self) -> None:
        with self.lock:
            for commit in self._entries() - self.guarded:
                self.repo.git("update-ref", PREFIX + commit, commit)
                self.guarded.add(commit)

    def release(self) -> list[str]:
        """Drop the refs of entries that are still in the stash, and return the others' refs."""
        with self.lock:
            if not self.guarded:
                return []
            intact = self.guarded & self._entries()
            for commit in intact:
                run_git(self.repo.checkout, "update-ref", "-d", PREFIX + commit)
            missing, self.guarded = self.guarded - intact, set()
        return [PREFIX + commit for commit in sorted(missing)]

    def _entries(self) -> set[str]:
        if self.repo.resolve("refs/stash") is None:
            return set()
        return set(self.repo.git("stash", "list", "--format=%H").split())
