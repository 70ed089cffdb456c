"""Where things are: a worktree, the checkouts that it stands in for, and its private folder."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Places:
    workspace: Path
    checkouts: list[Path]

    def moved(self, entry: str) -> str:
        """The worktree's counterpart of a path in the checkout. Any other path stays."""
        if not os.path.isabs(entry):
            return entry
        path = Path(os.path.realpath(entry))
        if path.is_relative_to(self.workspace):
            return entry
        for checkout in self.checkouts:
            if path.is_relative_to(checkout):
                inside = path.relative_to(checkout)
                return (
                    entry if self._holds_tools(checkout, inside) else str(self.workspace / inside)
                )
        return entry

    def shadow_links(self, name: str, folders: list[Path]) -> Path | None:
        """A folder with the links from `folders` into the checkout, aimed at the worktree."""
        shadow = private_folder(self.workspace) / name
        found = False
        for folder in folders:
            for link in [*folder.glob("*"), *folder.glob("@*/*")]:
                if link.is_symlink() and (target := self.moved(str(link))) != str(link):
                    link_once(shadow / link.relative_to(folder), Path(target))
                    found = True
        return shadow if found else None

    def _holds_tools(self, checkout: Path, inside: Path) -> bool:
        """An interpreter or toolchain installed in the checkout, which no worktree has."""
        if not inside.parts or (self.workspace / inside).exists():
            return False
        return inside.parts[0].startswith(".") or any(
            (checkout / folder / mark).exists()
            for folder in (inside, *inside.parents[:-1])
            for mark in ("pyvenv.cfg", "conda-meta")
        )


def private_folder(workspace: Path) -> Path:
    """No snapshot or `git clean` reaches it, and git removes it with the worktree."""
    return _git_folder(workspace) / "prizm-environment"


def main_checkout(folder: Path) -> Path:
    """The checkout that a worktree was added to, or else the folder itself."""
    git_folder = _git_folder(folder)
    if not (git_folder / "commondir").is_file():
        return folder
    common = (git_folder / _read_path(git_folder / "commondir")).resolve()
    return common.parent if common.name == ".git" else folder


def search_path(env: Mapping[str, str], name: str) -> list[str]:
    value = env.get(name, os.defpath if name == "PATH" else "")
    return value.split(os.pathsep) if value else []


def link_once(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(target)


def _git_folder(folder: Path) -> Path:
    # Read directly, because starting git before every turn would cost more than all the rest.
    pointer = folder / ".git"
    if not pointer.is_file():
        return pointer
    return (folder / _read_path(pointer).removeprefix("gitdir: ")).resolve()


def _read_path(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).rstrip("\r\n")
