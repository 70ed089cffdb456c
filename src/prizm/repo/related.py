"""Finds the unchanged code that a change implicates: its callers, what it calls, and its tests.

It goes by names, so it works alike for every language, and errs towards showing too little.
"""

import os
import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath

from msgspec import Struct

from prizm.repo import trees
from prizm.repo.diffs import GENERATED_FILES, LOCK_FILES, Diff
from prizm.repo.git import run_git
from prizm.repo.repository import Repository

MAX_NAMES = 40
MAX_FILES = 12
MAX_PLACES_PER_FILE = 6
# A name that is in more files than this says nothing about any of them.
COMMON_NAME_FILES = 40
LINES_AROUND_USE = 4
LINES_OF_DEFINITION = 25

_DEFINES = (
    r"(?:def|class|function\*?|func(?: \([^)]*\))?|fn|struct|enum|trait|interface|type|module)"
    r"\s+([A-Za-z_]\w{2,})"
    r"|^(?:export |pub )?(?:const|let|var|static)\s+([A-Za-z_]\w{2,})"
    r"|^([A-Z][A-Z0-9_]{3,})\s*(?::[^=]+)?="
    r"|^\s*(?:public|protected|private|internal)\b[^=(]*?(\w{3,})\("
)
_DEFINITION = re.compile(rf"\b{_DEFINES}")
_CALL = re.compile(r"\b([A-Za-z_]\w{2,})\(")
_PROSE = ("*.md", "*.rst", "*.txt", "*.svg", "*.prizm")


class Related(Struct, frozen=True):
    excerpts: list[tuple[str, str]]
    omitted: list[str]


def related_code(repo: Repository, tree: str, diff: Diff, limit: int) -> Related:
    touched, called = _names(diff)
    changed = {change.path for change in diff.changes}
    hits = [hit for hit in _search(repo, tree, [*touched, *called]) if hit[0] not in changed]
    files_with = Counter(
        name for name, _ in {(name, path) for path, _, _, names in hits for name in names}
    )

    spans: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    weight: defaultdict[str, float] = defaultdict(float)
    for path, number, line, names in hits:
        defined = _defined_in(line)
        if defined in called:
            spans[path].append((number - 1, number + LINES_OF_DEFINITION))
            weight[path] += 1
        elif used := [it for it in names if it in touched and files_with[it] <= COMMON_NAME_FILES]:
            spans[path].append((number - LINES_AROUND_USE, number + LINES_AROUND_USE))
            weight[path] += sum(2 / files_with[name] for name in used)

    ranked = sorted(spans, key=lambda path: (-weight[path], path))
    blobs = trees.read_blobs(repo, (f"{tree}:{path}" for path in ranked[:MAX_FILES]))
    excerpts, omitted = [], ranked[MAX_FILES:]
    for path in ranked[:MAX_FILES]:
        text = _excerpt(blobs.get(f"{tree}:{path}", b""), spans[path])
        if len(text.encode()) > limit:
            omitted.insert(0, path)
        else:
            excerpts.append((path, text))
            limit -= len(text.encode())
    more = [f"{len(omitted) - 50} more related files"] * (len(omitted) > 50)
    return Related(excerpts, [*omitted[:50], *more])


def _names(diff: Diff) -> tuple[list[str], list[str]]:
    """The definitions and modules that the change touches, and the other names that it calls."""
    touched, called = [], []
    enclosing = None
    for line in diff.text.splitlines():
        if line.startswith(("+++", "---")):
            continue
        if line.startswith("@@"):
            enclosing = _defined_in(line.rpartition("@@ ")[2])
            continue
        enclosing = _defined_in(line[1:500]) or enclosing
        if line.startswith(("+", "-")):
            touched.append(enclosing)
        if line.startswith("+"):
            called += _CALL.findall(line[:500])
    old_paths = (PurePosixPath(it.renamed_from or it.path) for it in diff.changes if it.old)
    touched += [path.stem for path in old_paths if re.fullmatch(r"\w{3,}", path.stem)]
    names = [
        it for it in dict.fromkeys(touched) if it and not it.lower().startswith(("test", "__"))
    ]
    others = [name for name in dict.fromkeys(called) if name not in touched]
    return names[:MAX_NAMES], others[:MAX_NAMES]


def _defined_in(line: str) -> str | None:
    found = _DEFINITION.search(line)
    return found[found.lastindex] if found and found.lastindex else None


def _search(repo: Repository, tree: str, names: list[str]) -> list[tuple[str, int, str, set[str]]]:
    """Each line that has one of the names: its file, number, text, and which names it has."""
    if not names:
        return []
    skipped = [f":(exclude,glob)**/{name}" for name in (*LOCK_FILES, *GENERATED_FILES, *_PROSE)]
    flags = ("-z", "-n", "-I", "-w", "-E", "--no-color", "--no-column", "--max-count=200")
    done = run_git(repo.checkout, "grep", *flags, "-e", "|".join(names), tree, "--", *skipped)
    hits, wanted = [], set(names)
    for row in done.stdout.split(b"\n"):
        if len(fields := row.split(b"\0", 2)) == 3 and len(fields[2]) < 500:
            path, line = (
                os.fsdecode(fields[0]).partition(":")[2],
                fields[2].decode(errors="replace"),
            )
            hits.append((path, int(fields[1]), line, wanted.intersection(re.findall(r"\w+", line))))
    return hits


def _excerpt(content: bytes, spans: list[tuple[int, int]]) -> str:
    lines = content.decode(errors="replace").split("\n")
    chosen = {n for first, last in spans[:MAX_PLACES_PER_FILE] for n in range(first, last + 1)}
    parts = []
    for number in sorted(chosen.intersection(range(1, len(lines) + 1))):
        if number - 1 not in chosen or number == 1:
            parts.append(f"@@ from line {number}")
        parts.append(lines[number - 1])
    if len(spans) > MAX_PLACES_PER_FILE:
        parts.append(f"@@ {len(spans) - MAX_PLACES_PER_FILE} more places are not shown")
    return "\n".join(parts)
