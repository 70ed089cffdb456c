"""Ralph's `prd.json`."""

from pathlib import Path
from typing import Any

from prizm.backlog.importers.records import Record, last_if_none, text
from prizm.backlog.importers.source import Item, Source, assign_stages


def read(path: Path, document: dict[str, Any]) -> Source:
    source = Source(format="Ralph", path=path)
    root = Record(source, document)
    branch, goal = text(root.take("branch_name")), text(root.take("description"))
    source.name = f"{text(root.take('project'))} {branch}".strip()
    if branch:
        source.notes.add("To land on the file's branch, run with --onto", branch)
    priorities: dict[Item, float] = {}
    groups: dict[Item, str] = {}
    for story in root.children("userStories"):
        priority, group = story.number("priority"), text(story.take("parallel_group"))
        story.note_commands("completionCriteria")
        item = story.item()
        item.context += [f"The goal of all the stories: {goal}"] if goal else []
        priorities[item], groups[item] = last_if_none(priority), group
    source.items = sorted(priorities, key=priorities.__getitem__)
    # The forks that write dependencies mean them to be the order.
    if any(groups.values()) or not any(item.needs for item in source.items):
        starts: dict[str | Item, int] = {}
        assign_stages(
            {
                item: (starts.setdefault(groups[item] or item, position),)
                for position, item in enumerate(source.items)
            }
        )
    return source
