"""Reads a task from a JSON or YAML object. The formats differ little in what they call things."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any
from unicodedata import normalize

from prizm.backlog.briefs import inline
from prizm.backlog.document import by_plain_key, check_count, plain_key, shown
from prizm.backlog.importers.source import Item, Source, whole_line
from prizm.backlog.tasks import PRIORITIES, Status
from prizm.errors import PrizmError
from prizm.text import one_line

_WORDS: dict[Status, str] = {
    "completed": "done completed complete closed finished resolved merged",
    "pending": "pending todo open new ready backlog inprogress doing review inreview hooked",
    "skipped": "deferred cancelled canceled skipped wontdo wontfix blocked onhold pinned",
}
STATUSES: dict[str, Status] = {
    word: status for status, words in _WORDS.items() for word in words.split()
}
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "x", "done"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", ""), False),
}
# When and by whom says nothing about the work.
_BOOKKEEPING = re.compile(r"(created|updated|closed)(at|by|date)|contenthash|assignees?|author")


def text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        # Some exporters write the id 7 as 7.0.
        return str(int(value))
    return inline(value).replace("\r\n", "\n")


def as_list(value: Any) -> list[Any]:
    return [it for it in (value if isinstance(value, list) else [value]) if it not in (None, "")]


def status_word(value: Any) -> str:
    return "".join(filter(str.isalnum, normalize("NFKC", text(value)).lower()))


class Record:
    """An object's fields under any spelling. Those that no one takes become context."""

    def __init__(self, source: Source, fields: Mapping[str, Any], position: str = "") -> None:
        self._source = source
        self._spelled = {plain_key(key): key for key in fields}
        self._fields = by_plain_key(source.path, dict(fields))
        self._position = position

    def __contains__(self, key: str) -> bool:
        return plain_key(key) in self._fields

    def peek(self, key: str) -> Any:
        return self._fields.get(plain_key(key))

    def take(self, *keys: str) -> Any:
        """The first of these that has a value."""
        for key in keys:
            if (value := self._fields.pop(plain_key(key), None)) not in (None, ""):
                return value
        return None

    def flag(self, key: str) -> bool:
        value = self.take(key)
        if (flag := _FLAGS.get(text(value).lower())) is None:
            raise self._fault(f"has {key} {shown(value)}", "write true or false.")
        return flag

    def number(self, key: str) -> float | None:
        if not (value := text(self.take(key))):
            return None
        if not re.fullmatch(r"[Pp]?-?\d+(\.\d+)?", value):
            raise self._fault(f"has {key} {shown(value)}", "write a number.")
        return float(value.lstrip("Pp"))

    def children(self, key: str) -> Iterator[Record]:
        return records(self._source, self.take(key), f"{self._position}, {key}".lstrip(", "))

    def item(self, statuses: Mapping[str, Status] = STATUSES) -> Item:
        """Call it once the format's own fields are taken."""
        parts = (text(self.take(key)) for key in ("description", "body", "details"))
        description = "\n\n".join(filter(None, parts))
        title = whole_line(text(self.take("title", "name"))) or one_line(description, 80)
        if not title:
            raise self._fault("has no title", "give it one.")
        criteria = as_list(self.take("acceptance_criteria", "acceptance"))
        item = Item(
            id=one_line(text(self.take("id"))),
            title=title,
            description=description,
            criteria=[text(criterion) for criterion in criteria],
            needs=ids(self.take("dependencies")) + ids(self.take("depends_on")),
        )
        if word := status_word(status := self.take("status")):
            item.status = statuses.get(word, "pending")
            if word not in statuses:
                self._note("Unknown status, taken as pending", item, status)
        if word := text(priority := self.take("priority")).lower():
            item.priority = word if word in PRIORITIES else None
            if word not in PRIORITIES:
                self._note("Unknown priority, taken as medium", item, priority)
        if self.flag("completed") | self.flag("passes") | self.flag("done"):
            item.status = "completed"
        item.subtasks = [child.item(statuses) for child in self.children("subtasks")]
        item.context = self.context()
        return item

    def context(self) -> list[str]:
        return [
            f"{self._spelled[key]}: {line}"
            for key, value in self._fields.items()
            if not _BOOKKEEPING.fullmatch(key) and (line := text(value))
        ]

    def note_commands(self, key: str) -> None:
        if self.peek(key):
            remark = f"The agent is shown `{key}`, but Prizm runs only its own checks"
            name = text(self.peek("id")) or f'"{one_line(text(self.peek("title")), 30)}"'
            self._source.notes.add(remark, name)

    def _note(self, remark: str, item: Item, value: Any) -> None:
        self._source.notes.add(remark, f"{item.label} ({text(value)})")

    def _fault(self, fault: str, remedy: str) -> PrizmError:
        return PrizmError(f"{self._source.path}: {self._position} {fault}.", remedy=remedy)


def records(source: Source, entries: Any, name: str) -> Iterator[Record]:
    """An entry that is only text is a title."""
    if not isinstance(entries, list | None):
        raise PrizmError(f"{source.path}: {name} is not a list.", remedy="write it as a list.")
    check_count(f"{source.path} has", len(entries or ()))
    for number, entry in enumerate(entries or (), 1):
        fields = entry if isinstance(entry, dict) else {"title": entry}
        if any(map(text, fields.values())):
            yield Record(source, fields, f"{name} entry {number}")


def ids(value: Any) -> list[str]:
    return [name.strip() for it in as_list(value) for name in text(it).split(",") if name.strip()]


def last_if_none(number: float | None) -> float:
    return math.inf if number is None else number
