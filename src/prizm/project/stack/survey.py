"""A cheap look at a project's files: git's index, and a bounded scan for what is newer."""

import os
import re
import subprocess
import tomllib
from collections import deque
from collections.abc import Iterator
from fnmatch import translate
from functools import cached_property
from pathlib import Path
from typing import Any

SCAN_LIMIT = 3000
NOT_THE_PROJECTS = {
    *("node_modules", "vendor", "third_party", "site-packages", "venv", "__pycache__"),
    *("target", "build", "dist", "testdata", "fixtures"),
}


class Survey:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, *names: str) -> bool:
        return any((self.folder / name).is_file() for name in names)

    def tracks(self, name: str) -> bool:
        """Whether a new worktree gets this file: an ignored lock file stays behind."""
        return self.has(name) and (self._index is None or name in self._index)

    def text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text("utf-8-sig", errors="replace")
        except OSError:
            return ""

    def toml(self, name: str) -> dict[str, Any]:
        """Empty if it is broken: the project's own tool reports that better, when it runs."""
        try:
            return tomllib.loads(self.text(name))
        except tomllib.TOMLDecodeError:
            return {}

    def named(self, *patterns: str) -> Iterator[str]:
        """The project's own files with such a name, shallowest first."""
        matches = re.compile("|".join(map(translate, patterns))).match
        found = [path for path in self._paths if matches(path.rpartition("/")[2])]
        for path in sorted(found, key=lambda path: (path.count("/"), path)):
            if not any(map(_is_foreign, path.split("/")[:-1])) and self.has(path):
                yield path

    @cached_property
    def _paths(self) -> set[str]:
        return {*(self._index or ()), *self._scan()}

    @cached_property
    def _index(self) -> set[str] | None:
        # A git hook's GIT_DIR or GIT_INDEX_FILE would override the folder.
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        listing = subprocess.run(
            ["git", "-C", str(self.folder), "ls-files", "-z"], env=env, capture_output=True
        )
        return None if listing.returncode else set(os.fsdecode(listing.stdout).split("\0"))

    def _scan(self) -> Iterator[str]:
        waiting, seen = deque([""]), 0
        while waiting and seen < SCAN_LIMIT:
            prefix = waiting.popleft()
            try:
                entries = list(os.scandir(self.folder / prefix))
            except OSError:
                continue
            seen += len(entries)
            if prefix and any(entry.name in ("pyvenv.cfg", ".git") for entry in entries):
                continue
            for entry in entries:
                path = prefix + entry.name
                if not entry.is_dir(follow_symlinks=False):
                    yield path
                elif not _is_foreign(entry.name):
                    (waiting.appendleft if "test" in path else waiting.append)(f"{path}/")


def table(document: Any, *keys: str) -> dict[str, Any]:
    """The table at these keys of a manifest, or an empty one if it is missing or no table."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _is_foreign(folder_name: str) -> bool:
    return folder_name in NOT_THE_PROJECTS or folder_name.startswith(".")
