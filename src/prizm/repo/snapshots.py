"""Turns a workspace's files into git trees, and keeps each on the task's branch."""

import hashlib
import shutil
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from prizm.files import write_atomically
from prizm.lifecycle import KIT
from prizm.lifecycle.events import Snapshot
from prizm.repo import trees
from prizm.repo.git import ask_git, records
from prizm.repo.repository import Repository
from prizm.repo.worktree import Worktree, as_pattern

# Running a project's tools leaves these behind, and no commit wants them, ignored or not.
LITTER = (
    "__pycache__/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    "*.egg-info/",
    ".venv/",
    "node_modules/",
    ".DS_Store",
    ".*.swp",
    "*.prizm-tmp",
    "/.claude/settings.local.json",
    f"/{KIT}/state/",
)


def snapshot_of(repo: Repository, base: str, tree: str, strays: Iterable[str] = ()) -> Snapshot:
    code = trees.code_of(repo, tree)
    return Snapshot(base, tree, code, code == trees.code_of(repo, base), sorted(strays))


class Snapshots:
    """Works through an index of its own, so nothing that an agent does to git's can hide a file."""

    def __init__(self, worktree: Worktree, branch: str, scratch: Path) -> None:
        # In the user's own checkout: paths that are theirs, in the files and in the index.
        self.users_paths: list[str] = []
        self.worktree = worktree
        self.repo = worktree.repo
        self.ref = f"refs/heads/{branch}"
        self.scratch = scratch
        self.index = scratch / "index"
        # Survives an agent that resets or deletes the branch.
        self.last_saved = scratch / "last-saved"
        # The state of the files from which `index` was last written, and its tree.
        self._latest: tuple[list[object], str] | None = None
        self._is_settled = False

    def forget_index(self) -> None:
        self._latest = None
        for stale in self.scratch.glob("index*"):
            stale.unlink()

    def take(self, base: str, left_out: Iterable[str], message: str) -> Snapshot:
        """Read the files, and commit them to the branch if they are new to it."""
        edited, new = self._differences(base, left_out)
        # Most turns edit nothing, and are spared writing the same tree again.
        state: list[object] = [base, list(self.users_paths)]
        state += [(path, _fingerprint(self.worktree.folder / path)) for path in (*edited, *new)]
        if self._latest is None or self._latest[0] != state:
            self._latest = state, self._write_tree(base, new)
        tree = self._latest[1]
        self._save(base, tree, message)
        return snapshot_of(self.repo, base, tree, self._strays(new))

    def read(self, base: str, left_out: Iterable[str]) -> tuple[str, list[str]]:
        """The files as a tree, and the folders whose content no tree can hold."""
        _, new = self._differences(base, left_out)
        return self._write_tree(base, new), self._strays(new)

    def _differences(self, base: str, left_out: Iterable[str]) -> tuple[list[str], list[str]]:
        """The base's files that are edited or gone, and the new ones."""
        (self.scratch / "index.lock").unlink(missing_ok=True)
        patterns = (*LITTER, *left_out, *map(as_pattern, self.users_paths))
        excludes = [f"--exclude={pattern}" for pattern in patterns]
        listing = ("ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard")
        lines = records(self.worktree.git(*listing, *excludes, index=self._index_of(base)))
        return [it[2:] for it in lines if it[0] != "?"], [it[2:] for it in lines if it[0] == "?"]

    def _write_tree(self, base: str, new: list[str]) -> str:
        worktree, index, self._latest = self.worktree, self.index, None
        # `copy2` keeps the mtime, by which git knows which entries it can trust.
        shutil.copy2(self._index_of(base), index)
        worktree.git("add", "--update", *self._all_but_the_users(), index=index)
        if files := "".join(f"{path}\0" for path in new if not path.endswith("/")):
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            worktree.git(*adding, stdin=files, index=index)
        return worktree.git("write-tree", index=index)

    def _strays(self, new: list[str]) -> list[str]:
        nested_repositories = [path for path in new if path.endswith("/")]
        return [*nested_repositories, *self.worktree.edited_submodules()]

    def restore(self, snapshot: Snapshot, message: str) -> None:
        """Replace the files that `take` has just saved."""
        self._latest = None
        self.worktree.git("update-index", "-q", "--refresh", index=self.index)
        # Unlike a reset, this writes only the files that differ between the two trees.
        trees_between = (self.ref, snapshot.tree)
        self.worktree.git("read-tree", "-m", "-u", *trees_between, index=self.index)
        self._save(snapshot.base, snapshot.tree, message)

    def _index_of(self, base: str) -> Path:
        """Starting from the base each time lets a file that became ignored drop out again."""
        path = self.scratch / f"index-{base}"
        if not path.exists():
            self.scratch.mkdir(parents=True, exist_ok=True)
            if not self.index.exists():
                shutil.copy2(self.worktree.git_dir / "index", self.index)
            self.worktree.git("read-tree", "--reset", base, index=self.index)
            self.index.replace(path)
            self._is_settled = False
        elif not self._is_settled and time.time() - path.stat().st_mtime > 1:
            # git rereads each file that is as new as its index, until that is written again.
            path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
            self.worktree.git("update-index", "-q", "--refresh", index=path)
            self._is_settled = True
        return path

    def save_on_branch(self, base: str, tree: str, message: str, head: str | None = None) -> None:
        """Each earlier state stays in the branch's history, and so does all that `head` reaches."""
        names = (self.ref, f"{self.ref}^{{tree}}", head or self.ref)
        tip, tip_tree, head = (self.repo.resolve(name) or "" for name in names)
        saved = self.last_saved.read_text().split() if self.last_saved.exists() else []
        saved_commit, saved_base = saved or (base, base)
        if (tip, tip_tree, head, saved_base) != (saved_commit, tree, saved_commit, base):
            parents = [tip, head, saved_commit, base if base != saved_base else ""]
            tip = trees.commit_tree(self.repo, tree, filter(None, parents), message)
            self.repo.git("update-ref", self.ref, tip)
            write_atomically(self.last_saved, f"{tip} {base}".encode())

    def _save(self, base: str, tree: str, message: str) -> None:
        """Leave the worktree on its branch, with a clean status."""
        git_dir = self.worktree.git_dir
        on_branch = (git_dir / "HEAD").read_text() == f"ref: {self.ref}\n"
        head = None if on_branch else ask_git(self.worktree.folder, "rev-parse", "HEAD")
        self.save_on_branch(base, tree, message, head)
        if not on_branch:
            self.worktree.git("symbolic-ref", "HEAD", self.ref)
        if self.worktree.folder == self.repo.checkout:
            self.worktree.git("reset", "--quiet", *self._all_but_the_users())
        else:
            shutil.copy2(self.index, git_dir / "index.prizm")
            (git_dir / "index.prizm").replace(git_dir / "index")

    def _all_but_the_users(self) -> list[str]:
        return ["--", *(f":(exclude,literal){path}" for path in self.users_paths)]


def _fingerprint(path: Path) -> object:
    """By content, since a coarse clock can give two versions of a file the same time."""
    try:
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return path.readlink()
        if stat.S_ISREG(mode):
            with path.open("rb") as file:
                return mode, hashlib.file_digest(file, "sha1").digest()
    except FileNotFoundError, NotADirectoryError:
        return None
    except PermissionError:
        pass
    # Equal to nothing, which leaves a submodule or an unreadable file to git.
    return object()
