"""Tells which of a source's tasks an earlier import has listed."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from prizm.backlog.importers.source import STANDARD_INPUT, Item, Notes, Source
from prizm.backlog.standing import source_name
from prizm.backlog.tasks import ListedTask, field
from prizm.text import one_line

FIELD = "imported_from"
# What stands for the folder of a file outside the checkout, or for what was piped.
_OUTSIDE = re.compile(r" [0-9a-f]{12}$")


class Origin(NamedTuple):
    format: str
    path: str
    tag: str
    name: str


class Mark(NamedTuple):
    """What is recorded of a task, so that it is recognised however the list is edited."""

    id: str
    title_hash: str
    text_hash: str
    section_hash: str
    # The source's, at the time.
    status: str

    @property
    def wording(self) -> tuple[str, str]:
        return self.title_hash, self.text_hash


type _Earlier = list[tuple[Mark, ListedTask]]


class Matching:
    def __init__(self, source: Source, listed: list[ListedTask], checkout: Path, notes: Notes):
        self.known: dict[Item, ListedTask] = {}
        self.marks_then: dict[Item, Mark] = {}
        # By id, what this source used to hold: closed issues drop out of an export.
        self.gone: dict[str, ListedTask] = {}
        self._source, self._checkout, self._notes = source, checkout, notes
        self._marks = {item: _mark(item) for item in source.items}
        self._origins: dict[Item, Origin] = {}
        self._earlier = _earlier_imports(listed)
        by_file: defaultdict[Path, list[Item]] = defaultdict(list)
        for item in source.items:
            by_file[item.file or source.path].append(item)
        origins = {self._origin(file, items): items for file, items in by_file.items()}
        # A file's own tasks first, so that a copy beside it cannot claim them.
        for origin in sorted(origins, key=lambda origin: origin not in self._earlier):
            items = origins[origin]
            same = self._same_sources(origin, items)
            self._origins |= dict.fromkeys(items, origin)
            self._match(items, [pair for other in same for pair in self._earlier.pop(other)])

    def record(self, item: Item) -> dict[str, str]:
        fields = self._origins[item]._asdict() | self._marks[item]._asdict()
        return {key: value for key, value in fields.items() if value}

    def place(self, item: Item) -> str:
        """Its file as a person would name it."""
        return _OUTSIDE.sub("", self._origins[item].path)

    def _origin(self, file: Path, items: list[Item]) -> Origin:
        source = self._source
        if file == STANDARD_INPUT:
            # Any backlog may come this way, so only its content tells one from another.
            path = f"{file} {_hash(' '.join(sorted(item.title for item in items)))}"
        else:
            path = source_name(self._checkout, file.resolve())
            if not file.resolve().is_relative_to(self._checkout):
                # The list gets committed, so it should hold no path of this machine.
                path = f"{path} {_hash(str(file.resolve()))}"
        return Origin(source.format, path, source.tag, one_line(source.name))

    def _same_sources(self, origin: Origin, items: list[Item]) -> list[Origin]:
        """Itself, and itself under an earlier name: moved, copied, piped or given a new heading."""
        marks = [self._marks[item] for item in items]
        titles = {mark.title_hash for mark in marks}
        texts = {mark.wording for mark in marks}
        identities = {(mark.id.lower(), mark.title_hash) for mark in marks}

        def is_same(other: Origin, earlier: list[Mark]) -> bool:
            has_same_name = other.name.lower() == origin.name.lower()
            if origin.format == "GitHub" and origin.name and other.name:
                # The name is the repository.
                return has_same_name
            if other.tag != origin.tag or not (has_same_name or other.path == origin.path):
                return False
            if has_same_name and other.path == origin.path:
                return True
            if origin.format in ("GitHub", "beads") and other.format == origin.format:
                # Exports of one tracker may have few tasks in common, but their ids last.
                return any((mark.id.lower(), mark.title_hash) in identities for mark in earlier)
            if other.path != origin.path and self._may_exist(other) and self._may_exist(origin):
                return all(mark.wording in texts for mark in earlier)
            return 2 * sum(mark.title_hash in titles for mark in earlier) > len(earlier)

        same = [
            other
            for other, earlier in self._earlier.items()
            if is_same(other, [mark for mark, _ in earlier])
        ]
        for other in same:
            if other.path != origin.path and not other.path.startswith(str(STANDARD_INPUT)):
                self._notes.add(
                    "Taken to be the backlog that was imported from", _OUTSIDE.sub("", other.path)
                )
        return same

    def _may_exist(self, origin: Origin) -> bool:
        if origin.path.startswith(str(STANDARD_INPUT)):
            return False
        return _OUTSIDE.search(origin.path) is not None or (self._checkout / origin.path).exists()

    def _match(self, items: list[Item], earlier: _Earlier) -> None:
        titles = {self._marks[item].title_hash for item in items}
        shared = titles & {mark.title_hash for mark, _ in earlier}
        is_rewritten = 2 * len(shared) < min(len(titles), len(earlier))
        self._pair(items, earlier, lambda it: (it.id.lower(), it.title_hash, it.section_hash))
        if self._source.ids_last:
            self._pair(items, earlier, lambda it: it.id.lower())
        elif is_rewritten:
            # A title such as "Add tests" may now mean other work, so the text has to agree too.
            self._pair(items, earlier, lambda it: it.text_hash and it.wording)
        else:
            # Moved, renumbered or retitled.
            self._pair(items, earlier, lambda it: it.wording)
            self._pair(items, earlier, lambda it: it.title_hash)
            self._pair(items, earlier, lambda it: it.id and it.text_hash and (it.id, it.text_hash))
        gone = {mark.id.lower(): task for mark, task in earlier if mark.id}
        for item in items:
            if item not in self.known and (task := gone.get(item.id.lower())):
                remark = "Added as new, because the id was imported before with another title"
                self._notes.add(remark, f"{item.label} (then {task.id})")
        self.gone |= gone

    def _pair(self, items: list[Item], earlier: _Earlier, key: Callable[[Mark], Hashable]) -> None:
        """Each listed task stands for one of the source's, and then leaves `earlier`."""
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, (mark, _) in enumerate(earlier):
            waiting[key(mark)].append(position)
        paired = set()
        for item in items:
            mark = self._marks[item]
            if item not in self.known and key(mark) and waiting.get(key(mark)):
                paired.add(position := waiting[key(mark)].popleft())
                self.marks_then[item], self.known[item] = earlier[position]
                if self.marks_then[item].wording != mark.wording:
                    remark = "Reworded in the source, and left as listed"
                    self._notes.add(remark, self.known[item].id)
        earlier[:] = [pair for position, pair in enumerate(earlier) if position not in paired]


def _earlier_imports(listed: list[ListedTask]) -> dict[Origin, _Earlier]:
    earlier: dict[Origin, _Earlier] = {}
    for task in listed:
        if isinstance(record := field(task, FIELD), dict):
            origin = Origin(*(str(record.get(key, "")) for key in Origin._fields))
            mark = Mark(*(str(record.get(key, "")) for key in Mark._fields))
            earlier.setdefault(origin, []).append((mark, task))
    return earlier


def _mark(item: Item) -> Mark:
    return Mark(
        item.id,
        _hash(item.title),
        _hash(" ".join([item.description, *item.criteria])),
        _hash(item.section),
        item.status,
    )


def _hash(text: str) -> str:
    """The same for any spacing and letter case."""
    plain = " ".join(text.casefold().split())
    return plain and sha256(plain.encode(errors="replace")).hexdigest()[:12]
