"""Adds tasks to the end of a list, and leaves every other character of it as it is."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from prizm.backlog import graph
from prizm.backlog.document import ARRAYS, check_count, check_size, decode, plain_key, read_content
from prizm.backlog.links import link_dependencies
from prizm.backlog.lists import read_tasks
from prizm.backlog.rewriting import rewrite
from prizm.backlog.spans import members, skip_space
from prizm.backlog.tasks import PRIORITIES, UNRANKED, ListedTask
from prizm.errors import PrizmError
from prizm.lifecycle.replies import Kind

type Entry = dict[str, Any]
type Entries = Sequence[Mapping[str, Any]]

_PREFIXES: dict[Kind, str] = {"feature": "F", "bugfix": "B", "refactor": "R"}
_SCHEMAS: dict[Kind, str] = {"feature": "feature", "bugfix": "bug-fix", "refactor": "refactor"}
# What PrizmKit's format requires of each kind, beyond the common fields.
_REQUIRED: dict[Kind, Entry] = {
    "feature": {},
    "bugfix": {"verification_type": "automated", "error_source": {"type": "user_report"}},
    "refactor": {
        "type": "restructure",
        "complexity": "medium",
        "scope": {"files": [], "modules": []},
        "behavior_preservation": {"strategy": "test-gate"},
    },
}


def append_tasks(
    path: Path,
    kind: Kind,
    entries: Entries | Callable[[list[ListedTask]], Entries],
    *,
    project_name: str,
    taken_ids: Iterable[str] = (),
    dry_run: bool = False,
) -> list[Entry]:
    """Returns the entries as written. On any fault nothing is written.

    An entry needs only a `title`. Its `id` is provisional: it gets the next id that neither the
    list nor `taken_ids` has used, and dependencies on it follow. Any other dependency names a
    listed task. Entries that depend on what is listed come from a function, which is given the
    listed tasks while the list is locked.
    """
    taken = list(taken_ids)
    added: list[Entry] = []

    def extended(content: bytes) -> bytes:
        present = decode(path, kind, content)[1]
        listed = list(read_tasks(path, present).values())
        link_dependencies(listed)
        wanted = entries(listed) if callable(entries) else entries
        check_count(f"{path} would have", len(present) + len(wanted))
        added[:] = _numbered(kind, wanted, listed, taken)
        if not added:
            return content
        tasks = list(read_tasks(path, [*present, *added]).values())
        link_dependencies(tasks)
        graph.validate(tasks)
        # Plain UTF-8 keeps a byte-order mark in the text, and so in the file.
        updated = _spliced(content.decode(), kind, added).encode(errors="replace")
        check_size(f"{path} would be", len(updated))
        return updated

    schema = f"dev-pipeline-{_SCHEMAS[kind]}-list-v1"
    fields = {"$schema": schema, "project_name": project_name, ARRAYS[kind]: []}
    blank = (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode(errors="replace")
    if dry_run:
        extended(read_content(path) if path.exists() else blank)
    else:
        rewrite(path, extended, blank)
    return added


def _numbered(
    kind: Kind, entries: Entries, listed: list[ListedTask], taken: list[str]
) -> list[Entry]:
    prefix = _PREFIXES[kind]
    used = "\n".join([*taken, *(task.id for task in listed)])
    last = max(map(int, re.findall(rf"(?im)^{prefix}-(\d{{1,9}})(?!\d)", used)), default=0)
    ids = {task.id.lower(): task.id for task in listed}
    renamed: dict[str, str] = {}
    # Where priorities are numbered past the words' ranks, "medium" would jump the queue.
    ranked = any(PRIORITIES["low"] < task.priority < UNRANKED for task in listed)

    def renumber(entry: Entry, task_id: str) -> Entry:
        if provisional := str(entry.get("id") or "").lower():
            if provisional in renamed:
                raise PrizmError(
                    f"Two of the new tasks have the id {entry['id']}.", remedy="rename one."
                )
            renamed[provisional] = task_id
        return {"id": task_id} | {key: value for key, value in entry.items() if key != "id"}

    added = []
    parts: list[Entry] = []
    for number, given in enumerate(entries, last + 1):
        entry = renumber(_completed(kind, given, ranked), f"{prefix}-{number:03}")
        if entry.get("sub_features"):
            entry["sub_features"] = [
                renumber(part, f"{entry['id']}-{_letters(index)}")
                for index, part in enumerate(entry["sub_features"])
            ]
            parts += entry["sub_features"]
        added.append(entry)
    ids |= renamed
    for entry in (*added, *parts):
        if names := entry.get("dependencies"):
            entry["dependencies"] = [ids.get(str(name).lower(), name) for name in names]
    return added


def _completed(kind: Kind, given: Mapping[str, Any], ranked: bool) -> Entry:
    title = given.get("title")
    entry = {
        "title": title,
        "description": title,
        **({} if ranked else {"priority": "medium"}),
        "dependencies": [],
        "acceptance_criteria": [title],
        "status": "pending",
        **_REQUIRED[kind],
        **{key: value for key, value in given.items() if value not in (None, "", [])},
    }
    if kind == "bugfix":
        priority = entry.get("priority")
        entry.setdefault("severity", priority if priority in PRIORITIES else "medium")
        # A bug's priority cannot be critical, and a default one would outrank its severity.
        if priority == "critical" or not given.get("priority"):
            entry.pop("priority", None)
    return entry


def _letters(index: int) -> str:
    """A to Z, then AA."""
    rounds, letter = divmod(index, 26)
    return (_letters(rounds - 1) if rounds else "") + ascii_uppercase[letter]


def _spliced(text: str, kind: Kind, added: list[Entry]) -> str:
    """In the file's own indentation and line ends."""
    array = next(m for m in members(text, text.index("{")) if plain_key(m.key) == ARRAYS[kind])
    closing = array.end - 1
    last = len(text[:closing].rstrip())
    is_empty = last == array.start + 1
    newline = "\r\n" if "\r\n" in text else "\n"
    step = array.lead.rpartition("\n")[2] if "\n" in array.lead else ""
    lead = text[array.start + 1 : skip_space(text, array.start + 1)]
    indent = lead.rpartition("\n")[2] if "\n" in lead and not is_empty else 2 * step
    encoder = json.JSONEncoder(indent=step or None, ensure_ascii=False)
    rendered = ",".join(f"\n{encoder.encode(entry)}" for entry in added).replace(
        "\n", newline + indent
    )
    if is_empty:
        return text[:last] + rendered + newline + step + text[closing:]
    return f"{text[:last]},{rendered}{text[last:]}"
