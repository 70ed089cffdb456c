"""Branch mode: the agent works on the task's branch in the user's own checkout."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.gates.benches import Bench
from prizm.gates.runners.patterns import matches
from prizm.lifecycle import KIT
from prizm.lifecycle.events import Snapshot
from prizm.lifecycle.validity import is_under
from prizm.repo.git import complaint, records, run_git
from prizm.repo.landing import LANDING_SUFFIX, uncommitted_paths
from prizm.repo.repository import Repository
from prizm.repo.snapshots import LITTER
from prizm.runner.workspace import Workspace
from prizm.text import listed

SUPPORT_FOLDERS = (KIT, ".claude", ".codex", ".agents", ".gemini", ".opencode", ".codebuddy", ".pi")


def require_clean(repo: Repository, tolerated: list[str]) -> list[str]:
    """Returns the uncommitted paths that do not count."""
    paths = uncommitted_paths(repo.checkout, untracked="all")
    harmless = (*SUPPORT_FOLDERS, *tolerated)
    others = [path for path in paths if not matches(path, LITTER)]
    if dirty := [path for path in others if not any(is_under(path, each) for each in harmless)]:
        raise PrizmError(
            f"Branch mode needs a clean checkout, and these have changes: {listed(dirty)}.",
            remedy="commit or stash them, or use worktrees (USE_WORKTREE=1).",
        )
    return paths


class BranchWorkspace(Workspace):
    in_place = True

    def create(self, base: str) -> None:
        if not self.is_entered():
            self._enter("--no-track", "--force-create", self.task.created.branch, base)
        self.snapshots.forget_index()
        self.local_docs.lend(base)

    def open(self) -> str | None:
        if not self.is_entered():
            self._enter(self.task.created.branch)
            self.write_artifacts(documents=not (self.artifact_dir / "plan.md").exists())
        return None

    def _enter(self, *switch: str) -> None:
        own = self.task.created.artifact_dir
        # What this task's checks left in the checkout must not keep it from going on.
        users = require_clean(self.repo, [*self.bookkeeping, *self._recall("left-by-checks")])
        self._remember("users-paths", [path for path in users if not is_under(path, own)])
        self._remember("came-from", [self.repo.current_branch() or self.task.created.base_branch])
        self.repo.git("switch", "--quiet", "--no-overwrite-ignore", *switch)

    def is_entered(self) -> bool:
        branch = self.task.created.branch
        return self.repo.current_branch() in (branch, branch + LANDING_SUFFIX)

    def left_out(self) -> list[str]:
        return []

    def snapshot(self, base: str | None = None) -> Snapshot:
        if not self.is_entered():
            branch = self.task.created.branch
            raise PrizmError(
                f"The checkout is no longer on `{branch}`.", remedy=f"run `git switch {branch}`."
            )
        self.snapshots.users_paths = [
            f"{KIT}/plans",
            *self.bookkeeping,
            *self._recall("users-paths"),
        ]
        return super().snapshot(base)

    def ignored_files(self) -> list[str]:
        return []

    @contextmanager
    def lease(
        self, tree: str, parent: str, should_stop: Callable[[], bool], *, with_setup: bool = True
    ) -> Iterator[Bench]:
        assert self.task.snapshot
        if tree not in (self.task.snapshot.code, self.task.snapshot.tree):
            with super().lease(tree, parent, should_stop, with_setup=with_setup) as bench:
                yield bench
            return
        try:
            yield Bench(self.worktree, self.lane)
        finally:
            # What the checks leave is not the task's work, and not Prizm's to delete here.
            left = records(self.repo.git("ls-files", "-z", "--others", "--exclude-standard"))
            left = [path for path in left if not is_under(path, KIT)]
            for name in ("users-paths", "left-by-checks"):
                self._remember(name, sorted({*self._recall(name), *left}))

    def leave(self) -> str | None:
        if not self.is_entered():
            return super().leave()
        branch = self.task.created.branch
        try:
            if self.task.snapshot:
                self.snapshot()
        except (PrizmError, OSError) as error:
            cause = error.cause if isinstance(error, PrizmError) else error
            return f"its work could not be committed, so the checkout stays on {branch}: {cause}"
        try:
            return f"its work is on {branch}, and the checkout is back on {self._return()}"
        except PrizmError as error:
            return f"its work is committed. {error.cause} Next: {error.remedy}"

    def remove(self) -> None:
        if self.is_entered():
            self._return()

    def _return(self) -> str:
        target = (self._recall("came-from") or [self.task.created.base_branch])[0]
        done = run_git(self.folder, "switch", "--quiet", "--no-overwrite-ignore", target)
        if self.repo.current_branch() != target:
            raise PrizmError(
                f"The checkout is still on {self.task.created.branch}. git says: {complaint(done)}",
                remedy=f"run `git switch {target}`.",
            )
        return target

    def _remember(self, name: str, values: list[str]) -> None:
        write_atomically(self.scratch / name, os.fsencode("".join(f"{it}\0" for it in values)))

    def _recall(self, name: str) -> list[str]:
        path = self.scratch / name
        return records(os.fsdecode(path.read_bytes())) if path.exists() else []
