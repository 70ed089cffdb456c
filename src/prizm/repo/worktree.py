"""A git worktree that Prizm owns: a task's workspace, or one that runs checks."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from prizm.files import locked
from prizm.repo.git import ask_git, git, records, run_git
from prizm.repo.repository import Repository


def worktree_list_lock(repo: Repository) -> AbstractContextManager[None]:
    """Git commands that list worktrees fail while another one is half created or removed."""
    return locked(repo.records / "worktrees.lock")


def as_pattern(path: str) -> str:
    """An ignore pattern that matches just this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


class Worktree:
    def __init__(self, repo: Repository, folder: Path) -> None:
        self.repo = repo
        self.folder = folder

    def git(self, *args: str, stdin: str = "", index: Path | None = None) -> str:
        # If its `.git` file is gone, git must fail, not find a repository further up.
        env = {"GIT_CEILING_DIRECTORIES": str(self.folder.parent)}
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return git(self.folder, *args, stdin=stdin, env=env)

    @property
    def git_dir(self) -> Path:
        link = self.folder / ".git"
        if link.is_dir():
            return link
        return self.folder / os.fsdecode(link.read_bytes()).removeprefix("gitdir: ").rstrip("\n")

    def is_intact(self) -> bool:
        return (self.folder / ".git").is_file() and (self.git_dir / "index").exists()

    def create(self, commit: str) -> None:
        if self.folder.exists():
            self.remove()
        with worktree_list_lock(self.repo):
            # Forced twice, for a folder that is gone and that git still lists, locked or not.
            flags = ("--quiet", "--force", "--force", "--detach", "--no-checkout")
            self.repo.git("worktree", "add", *flags, str(self.folder), commit)
        self.read_tree(commit)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.folder.exists():
            # Some tools leave read-only folders, as Go does with its module cache.
            for folder, names, _ in os.walk(self.folder):
                for path in (Path(folder, name) for name in names):
                    if not path.is_symlink():
                        path.chmod(0o700)
            shutil.rmtree(self.folder)
        # Not `worktree prune`, which would also forget the user's worktrees on unmounted drives.
        with worktree_list_lock(self.repo):
            run_git(self.repo.checkout, "worktree", "remove", "-f", "-f", str(self.folder))

    def read_tree(self, tree: str) -> None:
        """Make the index and the tracked files exactly `tree`."""
        on_all_cores = ("-c", "checkout.workers=0")
        self.git(*on_all_cores, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)

    def remove_stale_locks(self) -> None:
        """Only for when nothing runs here, so that any lock is a killed git's."""
        for name in ("index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)

    def untracked(self, except_patterns: Iterable[str] = ()) -> list[str]:
        """Ignored ones included. A folder that holds nothing tracked is one entry."""
        flags = ["--directory", "--no-empty-directory"]
        flags += [f"--exclude={pattern}" for pattern in except_patterns]
        return records(self.git("ls-files", "-z", "--others", *flags))

    def clean(self, keep_patterns: Iterable[str]) -> None:
        self.git("clean", "-ffdxq", *(f"--exclude={pattern}" for pattern in keep_patterns))

    def update_submodules(self) -> None:
        _update_submodules(self.folder, self.repo.checkout)

    def edited_submodules(self) -> list[str]:
        """Those whose files differ from their commit, or whose commit exists only here."""
        unpublished = ("rev-list", "-1", "HEAD", "--not", "--remotes", "--tags")
        return [
            path
            for path in _submodules(self.folder).values()
            if (self.folder / path / ".git").exists()
            and (
                git(self.folder / path, "status", "--porcelain", "--", ".", ":!*.pyc")
                or _only_here(self.repo.checkout / path, git(self.folder / path, *unpublished))
            )
        ]


def _only_here(users_copy: Path, commit: str) -> bool:
    return bool(commit) and ask_git(users_copy, "cat-file", "-e", commit) is None


def _submodules(folder: Path) -> dict[str, str]:
    if not (folder / ".gitmodules").is_file():
        return {}
    found = ask_git(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
    pairs = (record.partition("\n") for record in records(found or ""))
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in pairs}


def _update_submodules(folder: Path, users_copy: Path) -> None:
    """Clones from the user's checkout, which needs no network and has their local commits."""
    for name, path in _submodules(folder).items():
        source = users_copy / path
        if (source / ".git").exists():
            settings = [f"submodule.{name}.url={source}", f"submodule.{name}.active=true"]
            flags = [flag for each in settings for flag in ("-c", each)]
            flags += ["-c", "protocol.file.allow=always", "submodule", "update"]
        elif source.is_dir() or not git(folder, "ls-files", "--", path):
            continue  # The user works without it too.
        else:
            flags = ["submodule", "update", "--init"]
        remedy = "run `git submodule update --init --recursive` in your checkout."
        git(folder, *flags, "--quiet", "--checkout", "--force", "--", path, remedy=remedy)
        _update_submodules(folder / path, source)
