"""Replaces a list that a run, another command and its owner's editor may all be writing."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prizm.backlog.document import read_content
from prizm.errors import PrizmError
from prizm.files import unlock, write_atomically

_ATTEMPTS = 5

type Stamp = tuple[int, int] | None


def stamp_of(path: Path) -> Stamp:
    """It changes when the file does."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size


def rewrite(
    path: Path, change: Callable[[bytes], bytes], blank: bytes | None = None
) -> tuple[Stamp, Stamp]:
    """Returns the file's stamps before and after, which no other command has come between.

    `change` is called again if the file changes under it. `blank` stands for a missing file.
    """
    target = Path(os.path.realpath(path))
    try:
        if blank is not None:
            target.parent.mkdir(parents=True, exist_ok=True)
        with _locked_folder(target.parent):
            if blank is not None and not target.exists():
                if (created := change(blank)) != blank:
                    write_atomically(target, created)
                return None, stamp_of(target)
            for _ in range(_ATTEMPTS):
                content = read_content(path)
                before = stamp_of(target)
                updated = change(content)
                if updated == content:
                    return before, before
                if _replace_if_unchanged(target, content, updated):
                    return before, stamp_of(target)
    except OSError as error:
        raise PrizmError(
            f"Cannot update {path}: {error.strerror}.",
            remedy="check that its folder exists, is writable and has room.",
        ) from None
    raise PrizmError(
        f"{path} keeps changing, so it was not updated.",
        remedy="stop the program that is rewriting it.",
    )


@contextmanager
def _locked_folder(folder: Path) -> Iterator[None]:
    # A lock on the list would be lost when it is replaced, and a lock file would be litter.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        unlock(descriptor)


def _replace_if_unchanged(target: Path, expected: bytes, content: bytes) -> bool:
    descriptor, draft = tempfile.mkstemp(".prizm-tmp", f".{target.name}.", target.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        shutil.copymode(target, draft)
        # Editors take no lock, so look for a save of theirs at the last moment.
        if read_content(target) != expected:
            return False
        os.replace(draft, target)
        return True
    finally:
        Path(draft).unlink(missing_ok=True)
