"""Kiro's `tasks.md`."""

import json
import re
from collections import defaultdict

from prizm.backlog.importers.markdown import Block, Page
from prizm.backlog.importers.records import Record, as_list, ids
from prizm.backlog.importers.source import Item, Notes, Source, assign_stages

_TASK = re.compile(r"\**(?P<id>\d+(?:\.\d+)+|\d+(?=\\?\.\**\s))\\?\.?\**\s+(?P<title>.*)")


def fits(page: Page) -> bool:
    outermost = [box for box in page.boxes if not box.outer]
    return 2 * sum(bool(_TASK.match(box.text)) for box in outermost) > len(outermost)


def read(page: Page, notes: Notes) -> Source:
    source = Source(format="Kiro", path=page.path, name=page.title, notes=notes)
    by_number: dict[str, Item] = {}
    owners: dict[Block | None, Item] = {}
    for box in page.boxes:
        task = _TASK.match(box.text)
        item = box.item(task["title"].strip("* ") if task else "")
        item.id = task["id"] if task else ""
        number, dotted, _ = item.id.partition(".")
        if owner := (by_number.get(number) if dotted else None) or owners.get(box.outer):
            owner.subtasks.append(item)
        else:
            item.context = page.context(box, "requirements.md", "design.md")
            source.items.append(item)
            by_number[item.id] = item
            if item.optional and item.status == "pending":
                notes.add("Optional tasks, which will run like the others", item.label)
        owners[box] = owner or item
    page.note_strays(notes)
    _order(source, _waves(source, page))
    return source


def _waves(source: Source, page: Page) -> list[list[str]]:
    for fence in page.fences:
        if not re.search(r'(?i)"waves"', fence):
            continue
        try:
            document = json.loads(fence)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            source.notes.add("The waves are not valid JSON, so tasks run in order", page.path.name)
            continue
        return [
            ids(Record(source, wave).take("tasks") if isinstance(wave, dict) else wave)
            for wave in as_list(Record(source, document).take("waves"))
        ]
    return []


def _order(source: Source, waves: list[list[str]]) -> None:
    owners = {it.id: task for task in source.items for it in (task, *task.subtasks)}
    spans: defaultdict[Item, list[int]] = defaultdict(list)
    for number, names in enumerate(waves):
        for name in names:
            if name in owners:
                spans[owners[name]].append(number)
            else:
                source.notes.add("The waves name tasks that are not in the file", name)
    keys: dict[Item, tuple[float, ...]] = {}
    latest = -1
    for position, task in enumerate(source.items):
        span = spans.get(task)
        if not span:
            # Such as a checkpoint: it follows everything above it.
            keys[task] = (latest, position)
            continue
        latest = max(latest, span[0])
        keys[task] = (span[0], -1 if span[0] == span[-1] else position)
        if span[0] != span[-1]:
            source.notes.add("Tasks with subtasks in several waves run whole and alone", task.label)
    assign_stages(keys)
