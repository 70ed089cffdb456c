"""ralphy's YAML, and its JSON twin."""

from pathlib import Path
from typing import Any

from prizm.backlog.importers.records import Record, text
from prizm.backlog.importers.source import Item, Source, assign_stages


def read(path: Path, document: dict[str, Any]) -> Source:
    source = Source(format="ralphy", path=path)
    root = Record(source, document)
    keys: dict[Item, tuple[float, ...]] = {}
    for number, phase in enumerate([root, *root.children("phases")]):
        name = text(phase.take("name", "title")) if number else ""
        if number and "tasks" not in phase:
            source.notes.add("Phases without a `tasks` list were left out", name or str(number))
        tasks = list(phase.children("tasks"))
        about = "; ".join(filter(None, [name, *phase.context()])) if number else ""
        for task in tasks:
            group = task.number("parallel_group")
            task.note_commands("verify")
            item = task.item()
            item.section = name
            item.context += [f"Phase: {about}"] if about else []
            # Nothing says that tasks without a group can run together.
            keys[item] = (number, 0, len(keys)) if group is None else (number, group, -1)
    source.items = list(keys)
    assign_stages(keys)
    return source
