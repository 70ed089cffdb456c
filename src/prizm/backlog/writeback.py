"""Writes statuses into a list that its owner may be editing, and changes nothing else."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from prizm.backlog.document import ARRAYS, decode, plain_key
from prizm.backlog.lists import read_tasks
from prizm.backlog.rewriting import Stamp, rewrite
from prizm.backlog.spans import Member, element_starts, members, skip_space
from prizm.backlog.tasks import ListedTask, Status, field
from prizm.lifecycle.replies import Kind
from prizm.text import one_line, printable

type _Values = dict[str, str | list[str]]
# The start and end of a stretch of text, and what replaces it.
type _Edit = tuple[int, int, str]


class StatusChange(Struct, frozen=True):
    # The title that the task ran under. With another title, the id now means another task.
    title: str
    status: Status
    # None leaves the task's completion notes as they are.
    notes: Sequence[str] | None = None


def write_statuses(
    path: Path, kind: Kind, changes: Mapping[str, StatusChange]
) -> tuple[Stamp, Stamp]:
    """Each call reads the whole list, so pass changes together where they come together."""
    return rewrite(path, lambda content: _updated(path, kind, content, changes))


def _updated(path: Path, kind: Kind, content: bytes, changes: Mapping[str, StatusChange]) -> bytes:
    wanted = {
        index: values
        for index, task in read_tasks(path, decode(path, kind, content)[1]).items()
        if task.id in changes and (values := _new_values(task, changes[task.id]))
    }
    if not wanted:
        return content
    # Plain UTF-8 keeps a byte-order mark in the text, and so in the file.
    text = content.decode()
    array = next(m for m in members(text, text.index("{")) if plain_key(m.key) == ARRAYS[kind])
    starts = list(islice(element_starts(text, array.start), max(wanted) + 1))
    edits = [edit for index in wanted for edit in _edits(text, starts[index], wanted[index])]
    pieces = []
    position = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]]).encode()


def _new_values(task: ListedTask, change: StatusChange) -> _Values:
    values: _Values = {}
    if task.title != one_line(change.title):
        return values
    if task.status != change.status:
        values["status"] = change.status
    if change.notes is not None:
        notes = [printable(note) for note in change.notes]
        if notes != (field(task, "completion_notes") or []):
            values["completion_notes"] = notes
    return values


def _edits(text: str, opening: int, values: _Values) -> Iterator[_Edit]:
    present = {plain_key(member.key): member for member in members(text, opening)}
    last = next(reversed(present.values()))
    # The task's closing brace is one level further out than its members.
    closing = text[last.end : skip_space(text, last.end)]
    for key, value in values.items():
        rendered = _render(value, last, closing)
        if member := present.get(plain_key(key)):
            yield member.start, member.end, rendered
        else:
            yield last.end, last.end, f',{last.lead}"{key}"{last.colon}{rendered}'


def _render(value: str | list[str], like: Member, closing: str) -> str:
    if isinstance(value, str) or not value or "\n" not in like.lead or "\n" not in closing:
        return json.dumps(value, ensure_ascii=False)
    step = like.lead.rpartition("\n")[2].removeprefix(closing.rpartition("\n")[2])
    items = (like.lead + step + json.dumps(item, ensure_ascii=False) for item in value)
    return f"[{','.join(items)}{like.lead}]"
