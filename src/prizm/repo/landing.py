"""Moves the base branch to a finished commit, and never the user's own work."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from prizm.errors import PrizmError
from prizm.files import locked
from prizm.repo import trees
from prizm.repo.git import complaint, git, records, run_git
from prizm.repo.merging import merge_code
from prizm.repo.repository import Repository
from prizm.repo.worktree import Worktree, worktree_list_lock

# Names the branch and commit for as long as the one is being moved to the other.
UNDER_WAY = "landing"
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
    return _advance(repo, branch, commit, _move)


def advance_under_edits(repo: Repository, branch: str, commit: str) -> bool:
    """The same for the current branch, when the files hold the commit's change already."""
    return _advance(repo, branch, commit, _move_index_and_ref)


def _advance(
    repo: Repository, branch: str, commit: str, move: Callable[[Repository, str, str], str | None]
) -> bool:
    parent = repo.resolve(f"{commit}^")
    with locked(repo.records / "landing.lock"):
        if repo.tip(branch) != parent:
            return False
        (repo.records / UNDER_WAY).write_text(f"{branch} {commit}")
        try:
            refusal = move(repo, branch, commit)
        finally:
            (repo.records / UNDER_WAY).unlink()
        if refusal and repo.tip(branch) == parent:
            raise PrizmError(
                f"`{branch}` cannot move without touching your work. git says: {refusal}",
                remedy="commit, move or remove what is in the way.",
            )
        # git's word is not enough, since the user may have switched branches just then.
        tip = repo.require_tip(branch)
        return tip == commit or repo.is_ancestor(commit, tip)


def finish_interrupted_landing(repo: Repository) -> None:
    """git moves the files before the branch. A crash in between would leave a task staged."""
    marker = repo.records / UNDER_WAY
    if not marker.exists():
        return
    with locked(repo.records / "landing.lock"), suppress(FileNotFoundError):
        branch, _, commit = marker.read_text().partition(" ")
        parent, folder = repo.tip(branch), checkout_of(repo, branch)
        if folder and parent and parent == repo.resolve(f"{commit}^"):
            differing = records(git(folder, "diff-index", "--cached", "--name-only", "-z", commit))
            if set(differing).isdisjoint(trees.changed_paths(repo, parent, commit)):
                _move(repo, branch, commit)
        marker.unlink()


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


def _move_index_and_ref(repo: Repository, branch: str, commit: str) -> str | None:
    """What the user has staged stays staged, on top of the commit."""
    parent, git_dir = repo.git("rev-parse", f"{commit}^", "--absolute-git-dir").split("\n")
    if Path(git_dir, "MERGE_HEAD").exists():
        return "a merge is under way"
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(shutil.copy2(f"{git_dir}/index", scratch))
        staged = Worktree(repo, repo.checkout).git("write-tree", index=index)
    merged = merge_code(repo, trees.tree_of(repo, parent), staged, trees.tree_of(repo, commit))
    edits = {each.path: each.new for each in trees.changes(repo, staged, merged.tree)}
    if not merged.clean:
        # Most likely the agent staged a draft. In case it was the user, the index is kept.
        repo.git("update-ref", f"refs/prizm/index-before/{commit}", staged)
        for each in trees.changes(repo, parent, commit):
            if each.path in merged.conflicts:
                edits[each.path] = each.new
    # The index first: a second try finds nothing left to do there.
    listing = os.fsencode(trees.index_info(edits, len(commit)))
    done = run_git(repo.checkout, "update-index", "-z", "--index-info", stdin=listing)
    if done.returncode == 0:
        moving = ("update-ref", "-m", "prizm: land", f"refs/heads/{branch}", commit, parent)
        done = run_git(repo.checkout, *moving)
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
