"""Where the docs are, and reading them without leaving the repository."""

import os
from collections.abc import Iterator
from pathlib import Path

FOLDERS = (".prizmkit/prizm-docs", ".prizm-docs")
RULES_FOLDER = ".prizmkit/rules"
ROOT_DOC = "root.prizm"
SUFFIX = ".prizm"
# Fifty times the largest valid doc. A longer file is reported instead of read.
MAX_BYTES = 256 * 1024


def docs_folder(root: Path) -> str:
    """Where this project keeps its docs, or where its first ones go."""
    with_root_doc = (folder for folder in FOLDERS if is_file_inside(root, f"{folder}/{ROOT_DOC}"))
    return next(with_root_doc, FOLDERS[0])


def docs_map(root: Path) -> str:
    folder = docs_folder(root)
    if not is_file_inside(root, f"{folder}/{ROOT_DOC}"):
        return ""
    return f"Project docs: {folder}/{ROOT_DOC} lists the modules; <dir>{SUFFIX} there covers <dir>."


def all_docs(root: Path) -> list[str]:
    return [path for path, _ in heads(root, docs_folder(root), SUFFIX, 0)]


def is_file_inside(root: Path, path: str) -> bool:
    return os.path.isfile(root / path) and _stays_inside(root, path)


def read_inside(root: Path, path: str) -> bytes | None:
    """None for what is missing, unreadable, oversized or a link out of the repository."""
    if not is_file_inside(root, path):
        return None
    content = _first_bytes(root / path, MAX_BYTES + 1)
    return content if content is not None and len(content) <= MAX_BYTES else None


def heads(root: Path, folder: str, suffix: str, size: int) -> Iterator[tuple[str, bytes]]:
    """The path and first bytes of each such file under the folder, parents before children."""
    if not _stays_inside(root, folder):
        return
    top = str(root / folder)
    for directory, subdirectories, names in os.walk(top):
        subdirectories.sort()
        for name in sorted(name for name in names if name.endswith(suffix)):
            file = f"{directory}/{name}"
            path = folder + file.removeprefix(top)
            # The walk enters no linked folder, so only a linked file can lead outside.
            safe = is_file_inside(root, path) if os.path.islink(file) else os.path.isfile(file)
            yield path, (safe and _first_bytes(file, size)) or b""


def _stays_inside(root: Path, path: str) -> bool:
    return Path(os.path.realpath(root / path)).is_relative_to(os.path.realpath(root))


def _first_bytes(file: Path | str, size: int) -> bytes | None:
    try:
        with open(file, "rb") as stream:
            return stream.read(size)
    except OSError:
        return None
