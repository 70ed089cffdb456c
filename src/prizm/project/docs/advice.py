"""Chooses the rules, traps and decisions that go into a prompt."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from pathlib import Path

from msgspec import Struct

from prizm.project.docs.locations import (
    ROOT_DOC,
    RULES_FOLDER,
    SUFFIX,
    docs_folder,
    heads,
    read_inside,
)
from prizm.project.docs.parsing import parse_doc, parse_markdown, severity
from prizm.text import one_line

# MODULE and FILES open a doc, so this much of it tells whether the rest is needed.
_HEAD_BYTES = 1024
_SCOPE_LINE = re.compile(rb"(?im)^\W*(?:MODULE|FILES)\b.*(?:\n[ \t]*[-*] .*)*")


class Guidance(Struct, frozen=True):
    text: str
    # The docs that apply but are not wholly in the text.
    omitted: list[str]


class _Rank(IntEnum):
    ROOT_RULE = auto()
    CRITICAL = auto()
    HIGH = auto()
    ORDINARY = auto()
    LOW = auto()
    GENERAL = auto()


_TRAP_RANKS = {"CRITICAL": _Rank.CRITICAL, "HIGH": _Rank.HIGH, "LOW": _Rank.LOW}


class _Entry(Struct, frozen=True):
    rank: _Rank
    doc: str
    heading: str
    text: str


def guidance(root: Path, paths: Sequence[str], limit: int) -> Guidance:
    """What applies to these repository paths, most severe first, in at most `limit` bytes."""
    folder, docs = docs_folder(root), docs_for(root, paths)
    entries: list[_Entry] = []
    incomplete = set()
    for doc in docs:
        content = read_inside(root, doc)
        if content is None:
            incomplete.add(doc)
        elif doc.endswith(SUFFIX):
            entries += _doc_entries(doc, content, doc.removeprefix(f"{folder}/"))
        else:
            entries += _rule_file_entries(doc, content)

    text, left_out = _fit(sorted(entries, key=lambda entry: entry.rank), limit)
    incomplete.update(entry.doc for entry in left_out)
    return Guidance(text, [doc for doc in docs if doc in incomplete])


def docs_for(root: Path, paths: Sequence[str]) -> list[str]:
    root_doc = f"{docs_folder(root)}/{ROOT_DOC}"
    docs = [root_doc] if (root / root_doc).exists() else []
    if paths:
        named = {_normal(path) for path in paths}
        covering = set().union(*map(names_covering, named))
        docs += [
            doc
            for doc, subjects in subjects_by_doc(root).items()
            # A folder that is named brings the docs of what is in it.
            if any(it in covering or not named.isdisjoint(_with_parents(it)) for it in subjects)
        ]
        docs += [path for path, _ in heads(root, RULES_FOLDER, "-rules.md", 0)]
    return docs


def names_covering(path: str) -> set[str]:
    """A doc may be about a folder above the file, the file, or the file without its extension."""
    return {posixpath.splitext(path)[0], *_with_parents(path)}


def subjects_by_doc(root: Path) -> dict[str, set[str]]:
    """The paths that each module's doc is about."""
    folder = docs_folder(root)
    found = {}
    for doc, head in heads(root, folder, SUFFIX, _HEAD_BYTES):
        name = doc.removeprefix(f"{folder}/")
        if name == ROOT_DOC:
            continue
        scope = parse_doc(b"\n".join(_SCOPE_LINE.findall(head)))
        modules = {name.removesuffix(SUFFIX), *_names(scope.entries("MODULE"))}
        # A module that is no folder is a group of files that lie side by side.
        found[doc] = modules | {
            posixpath.join(posixpath.dirname(module), file)
            for module in modules
            if not os.path.isdir(root / module)
            for file in _names(scope.entries("FILES"))
        }
    return found


def _names(entries: list[str]) -> list[str]:
    """The paths in a comma-separated value, without the remarks that follow them."""
    names = (re.split(r" \(|: | [-—] ", part)[0] for entry in entries for part in entry.split(","))
    return [_normal(name.strip(" `").replace("\\", "/")) for name in names if name.strip(" `")]


def _normal(path: str) -> str:
    return posixpath.normpath(path.strip("/"))


def _with_parents(path: str) -> list[str]:
    parts = path.split("/")
    return [".", *("/".join(parts[: end + 1]) for end in range(len(parts)))]


def _doc_entries(path: str, content: bytes, name: str) -> Iterator[_Entry]:
    doc = parse_doc(content)
    module = ", ".join(doc.entries("MODULE")) or name.removesuffix(SUFFIX)
    heading = "Whole project" if name == ROOT_DOC else one_line(module, 200)
    for key, label in (("RULES", "Rule"), ("TRAPS", "Trap"), ("DECISIONS", "Decision")):
        for text in doc.entries(key):
            if text.casefold().strip("().") not in ("none", "n/a"):
                yield _Entry(_rank(key, text, name == ROOT_DOC), path, heading, f"{label}: {text}")


def _rank(key: str, text: str, in_root: bool) -> _Rank:
    if key == "TRAPS":
        return _TRAP_RANKS.get(severity(text) or "", _Rank.ORDINARY)
    if key == "DECISIONS":
        return _Rank.LOW
    if in_root:
        return _Rank.ROOT_RULE
    return _Rank.LOW if text.upper().startswith("PREFER") else _Rank.HIGH


def _rule_file_entries(path: str, content: bytes) -> Iterator[_Entry]:
    layer = one_line(posixpath.basename(path).removesuffix("-rules.md"))
    for section, text in parse_markdown(content):
        heading = f"{layer} rules, {section}" if section else f"{layer} rules"
        yield _Entry(_Rank.GENERAL, path, heading, text)


def _fit(entries: list[_Entry], limit: int) -> tuple[str, list[_Entry]]:
    pieces: list[str] = []
    left_out = []
    heading = None
    room = limit + 1  # The last entry needs no line end.
    for entry in entries:
        piece = f"- {entry.text}"
        if entry.heading != heading:
            piece = f"{entry.heading}:\n{piece}"
        size = len(piece.encode()) + 1
        if size > room:
            left_out.append(entry)
        else:
            pieces.append(piece)
            heading, room = entry.heading, room - size
    return "\n".join(pieces), left_out
