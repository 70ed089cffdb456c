"""Checks docs against the format, telling new faults from inherited ones."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec import Struct

from prizm.project.docs.locations import (
    FOLDERS,
    MAX_BYTES,
    ROOT_DOC,
    SUFFIX,
    docs_folder,
    is_file_inside,
    read_inside,
)
from prizm.project.docs.parsing import Doc, parse_doc, severity
from prizm.text import counted, one_line

# By level: the root, a module, a part of a module.
CAPS = (4096, 4096, 5120)
_KEYS = (
    ("PRIZM_VERSION", "PROJECT", "LANG", "MODULE_INDEX"),
    ("MODULE", "FILES", "RESPONSIBILITY", "DEPENDENCIES"),
    ("MODULE", "FILES", "KEY_FILES", "DEPENDENCIES", "INTERFACES", "TRAPS"),
)
_VERSION = "4"
_HISTORY_KEYS = ("UPDATED", "CHANGELOG")
_INDEX_KEYS = ("MODULE_INDEX", "MODULE_GROUPS", "SUBDIRS")
_POINTER = r"(?<![^\s`,:>→])([^\s`,:>→]+\.prizm)(?![\w/-])"


class Problem(Struct, frozen=True):
    path: str
    message: str
    # False for a deviation that is tolerated: an older form, or a fault that was there before.
    error: bool


def problems(
    root: Path, doc_paths: Sequence[str], before: Mapping[str, bytes] | None = None
) -> list[Problem]:
    """What is wrong with these added, changed or deleted docs.

    `before` has the content of those that existed before the edit, whose old faults are then no
    errors. Without it, that goes for every fault of a doc that is in an older format.
    """
    found = []
    for path in dict.fromkeys(doc_paths):
        folder = next((name for name in FOLDERS if path.startswith(f"{name}/")), None)
        if folder is None or not path.endswith(SUFFIX) or ".." in path.split("/"):
            message = f"is not a Prizm doc: those are {SUFFIX} files in {docs_folder(root)}/"
            found.append(Problem(path, message, path not in (before or {})))
        elif not os.path.lexists(root / path):
            found += [Problem(path, message, True) for message in _orphaned(root, folder, path)]
        elif (content := read_inside(root, path)) is None:
            message = f"must be a readable file inside the repository, under {MAX_BYTES} bytes"
            found.append(Problem(path, message, True))
        else:
            found += _doc_problems(root, folder, path, content, before)
    return found


def _doc_problems(
    root: Path, folder: str, path: str, content: bytes, before: Mapping[str, bytes] | None
) -> Iterator[Problem]:
    doc = parse_doc(content)
    level = _level(root, folder, path)
    if before is None:
        before = {path: content} if any(_older_format(doc)) else {}
    earlier = before.get(path)
    inherited = set() if earlier is None else set(_faults(root, folder, path, earlier, level))
    for message in _faults(root, folder, path, content, level):
        yield Problem(path, message, message not in inherited)
    if (size := doc_size(content)) > CAPS[level]:
        message = f"has {size} bytes, and may have {CAPS[level]}: shorten it"
        yield Problem(path, message, size > doc_size(earlier or b""))
    for message in (*_older_format(doc), *_gaps(doc, level)):
        yield Problem(path, message, False)


def _faults(root: Path, folder: str, path: str, content: bytes, level: int) -> Iterator[str]:
    doc = parse_doc(content)
    if content.decode(errors="ignore").encode() != content:
        yield "is not UTF-8 text"
    # Which level a new doc is on is hard for its writer to tell, so a module's keys always do.
    if level < 2 or _missing_keys(doc, 2):
        yield from (f"needs a {key}: line" for key in _missing_keys(doc, min(level, 1)))
    for line in doc.strays:
        yield f"has a line that is neither `KEY: value` nor `- entry`: {one_line(line, 80)}"
    for pointer, targets in _pointers(doc, folder, path).items():
        if not any(is_file_inside(root, target) for target in targets):
            yield f"points to {pointer}, which does not exist"
    # Only one of the two folders is read, so docs in both would hide some from every later task.
    for other in FOLDERS:
        if other != folder and is_file_inside(root, f"{other}/{ROOT_DOC}"):
            yield f"is apart from the docs in {other}/: keep them all in one folder"
            return
    if not is_file_inside(root, f"{folder}/{ROOT_DOC}"):
        yield f"needs {folder}/{ROOT_DOC}, which does not exist"


def _older_format(doc: Doc) -> Iterator[str]:
    for version in doc.entries("PRIZM_VERSION"):
        if version.partition(".")[0] != _VERSION:
            yield f"has PRIZM_VERSION {one_line(version, 20)}, and the current one is {_VERSION}"
    for key in _HISTORY_KEYS:
        if key in doc.sections:
            yield f"has {key}, which git's history replaces"


def _gaps(doc: Doc, level: int) -> Iterator[str]:
    if level == 2 and not _missing_keys(doc, 1):
        yield from (f"has no {key}: line" for key in _missing_keys(doc, 2))
    if unrated := sum(severity(trap) is None for trap in doc.entries("TRAPS")):
        yield f"has {counted(unrated, 'trap')} without [CRITICAL], [HIGH] or [LOW]"


def _missing_keys(doc: Doc, level: int) -> list[str]:
    present = {"MODULE_INDEX" if key == "MODULE_GROUPS" else key for key in doc.sections}
    return [key for key in _KEYS[level] if key not in present]


def doc_size(content: bytes) -> int:
    """The same on every system, whatever line ends git checks out."""
    return len(content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))


def _level(root: Path, folder: str, path: str) -> int:
    """Modules may be nested, so depth does not tell: a module is what the root points to."""
    root_doc = f"{folder}/{ROOT_DOC}"
    if path == root_doc:
        return 0
    has_parent = any(is_file_inside(root, doc) for doc in _module_docs_above(folder, path))
    return 2 if has_parent and not _points_to(root, folder, root_doc, path) else 1


def _orphaned(root: Path, folder: str, deleted: str) -> Iterator[str]:
    root_doc = f"{folder}/{ROOT_DOC}"
    if deleted == root_doc and any((root / folder).rglob(f"*{SUFFIX}")):
        yield "is missing, but the other docs need it"
    for doc in (root_doc, *_module_docs_above(folder, deleted)):
        if _points_to(root, folder, doc, deleted):
            yield f"is missing, but {doc} points to it"


def _module_docs_above(folder: str, path: str) -> list[str]:
    parents = PurePosixPath(path).relative_to(folder).parents[:-1]
    return [f"{folder}/{parent}{SUFFIX}" for parent in parents]


def _points_to(root: Path, folder: str, source: str, target: str) -> bool:
    doc = parse_doc(read_inside(root, source) or b"")
    return any(target in targets for targets in _pointers(doc, folder, source).values())


def _pointers(doc: Doc, folder: str, path: str) -> dict[str, list[str]]:
    """Each pointer with the paths that it may mean, since real docs abbreviate them."""
    bases = (folder, posixpath.dirname(path), path.removesuffix(SUFFIX))
    pointers = {}
    for key, entries in doc.sections.items():
        arrow = "" if key in _INDEX_KEYS else r"(?:->|→)\s*`?"
        for pointer in re.findall(arrow + _POINTER, " ".join(entries)):
            pointer = pointer.lstrip("([")
            name = pointer.removeprefix(f"{FOLDERS[0]}/").removeprefix(f"{FOLDERS[1]}/")
            meant = bases if name == pointer else [folder]
            pointers[pointer] = [posixpath.normpath(f"{base}/{name}") for base in meant]
    return pointers
