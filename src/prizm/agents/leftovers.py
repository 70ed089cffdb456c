"""Takes out of a workspace what was there only for the CLI, so that none of it is committed."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prizm.agents.base import Turn
from prizm.files import write_atomically

_NOTE = "leftovers.json"


def prepare_workspace(turn: Turn, checkout: Path, settings: Iterable[Path] = ()) -> None:
    """Note what is there, and lend it those of the checkout's `settings` files that it lacks."""
    names = [str(file.relative_to(checkout)) for file in settings]
    lent = [name for name in names if not (turn.cwd / name).exists()]
    write_atomically(turn.folder / _NOTE, json.dumps([_placeholder_like(turn.cwd), lent]).encode())
    for name in lent:
        write_atomically(turn.cwd / name, (checkout / name).read_bytes())


def remove_leftovers(workspace: Path, turn_folder: Path) -> None:
    """A sandbox guards a missing file by making an empty one, which a killed CLI leaves behind."""
    note = turn_folder / _NOTE
    if not note.exists():
        return
    before, lent = json.loads(note.read_bytes())
    for name in [*lent, *(name for name in _placeholder_like(workspace) if name not in before)]:
        path = workspace / name
        # A folder that is not empty stays.
        with suppress(OSError):
            path.rmdir() if path.is_dir() else path.unlink()
    note.unlink()


def _placeholder_like(workspace: Path) -> list[str]:
    """Hidden folders and read-only empty files, each before the folder that holds it."""
    return [
        str(path.relative_to(workspace))
        for pattern in (".claude/*", ".codex/*", ".*")
        for path in workspace.glob(pattern)
        if not path.is_symlink()
        and (path.is_dir() or (path.stat().st_size, path.stat().st_mode & 0o222) == (0, 0))
    ]
