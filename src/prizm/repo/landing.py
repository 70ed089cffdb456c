"""Moves the base branch to a finished commit, and never the user's own work."""

import os
import time
from pathlib import Path
from typing import Literal

from prizm.errors import PrizmError
from prizm.files import locked
from prizm.repo.git import complaint, git, records, run_git
from prizm.repo.repository import Repository
from prizm.repo.worktree import worktree_list_lock

INDEX_LOCK_PATIENCE_SECONDS = 3
# Added to a task's branch name for the branch on which its commit is made.
LANDING_SUFFIX = "-landing"


def checkout_of(repo: Repository, branch: str) -> Path | None:
    with worktree_list_lock(repo):
        listing = repo.git("worktree", "list", "--porcelain", "-z")
    for entry in listing.split("\0\0"):
        fields = entry.split("\0")
        if f"branch refs/heads/{branch}" in fields:
            return Path(fields[0].removeprefix("worktree "))
    return None


def fast_forward(repo: Repository, branch: str, commit: str) -> bool:
    """False if the branch is no longer at the commit's parent."""
    parent = repo.git("rev-parse", f"{commit}^")
    deadline = time.monotonic() + INDEX_LOCK_PATIENCE_SECONDS
    with locked(repo.records / "landing.lock"):
        while repo.tip(branch) == parent:
            refusal = _move(repo, branch, commit)
            if refusal is None:
                return True
            # Editors hold the index for a moment whenever they refresh.
            if ".lock" in refusal and time.monotonic() < deadline:
                time.sleep(0.1)
            elif repo.tip(branch) == parent:
                raise PrizmError(
                    f"`{branch}` cannot move without touching your work. git says: {refusal}",
                    remedy="commit, move or remove what is in the way.",
                )
    return False


def _move(repo: Repository, branch: str, commit: str) -> str | None:
    if folder := checkout_of(repo, branch):
        # The last two flags keep git from stashing the user's edits or replacing ignored files.
        flags = ("--quiet", "--ff-only", "--no-verify-signatures", "--no-squash")
        done = run_git(folder, "merge", *flags, "--no-autostash", "--no-overwrite-ignore", commit)
    else:
        # Unlike `update-ref`, this refuses a branch that the user is rebasing or bisecting.
        quietly = ("--quiet", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
        with worktree_list_lock(repo):
            done = run_git(repo.checkout, "fetch", *quietly, ".", f"{commit}:refs/heads/{branch}")
    return None if done.returncode == 0 else complaint(done)


def hooks_folder(repo: Repository) -> Path:
    """The checkout's own: one that git ignores, such as husky's, is missing from a worktree."""
    return repo.checkout / repo.git("rev-parse", "--git-path", "hooks")


def has_commit_hooks(hooks: Path) -> bool:
    names = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
    return any(os.access(hooks / name, os.X_OK) for name in names)


def uncommitted_paths(folder: Path, *, untracked: Literal["normal", "all"]) -> list[str]:
    status = git(folder, "status", "--porcelain", "-z", "--no-renames", f"-u{untracked}")
    return [line[3:] for line in records(status)]
