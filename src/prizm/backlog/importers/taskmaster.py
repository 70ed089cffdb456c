"""Task Master's `tasks.json`, with tags or without."""

from pathlib import Path
from typing import Any

from prizm.backlog.document import plain_key
from prizm.backlog.importers.records import Record, as_list
from prizm.backlog.importers.source import Source
from prizm.errors import PrizmError
from prizm.text import counted, listed, one_line

DEFAULT_TAG = "master"


def tags(document: dict[str, Any]) -> dict[str, list[Any]]:
    """Each tag's tasks. Empty for a file of another format."""
    if not _has_tasks(document):
        return {tag: _tasks(it) for tag, it in document.items() if _has_tasks(it)}
    tasks = _tasks(document)
    keys = {plain_key(key) for task in tasks if isinstance(task, dict) for key in task}
    is_ralphy = "id" not in keys or keys & {"completed", "parallelgroup"}
    return {} if is_ralphy else {DEFAULT_TAG: tasks}


def read(path: Path, tagged: dict[str, list[Any]], wanted: str | None) -> Source:
    tag = _choose(path, tagged, wanted)
    source = Source(format="Task Master", path=path, tag=tag.lower())
    source.items = [
        task.item() for task in Record(source, {"tasks": tagged[tag]}).children("tasks")
    ]
    for task in source.items:
        for number, subtask in enumerate(task.subtasks, 1):
            own = subtask.id.removeprefix(f"{task.id}.") or number
            subtask.id = f"{task.id}.{own}"
        siblings = {subtask.id for subtask in task.subtasks}
        for subtask in task.subtasks:
            subtask.needs = [
                f"{task.id}.{name}" if f"{task.id}.{name}" in siblings else name
                for name in subtask.needs
            ]
    for other, tasks in tagged.items():
        if other != tag and tasks and not wanted:
            remark = f"Only the tag {one_line(tag, 50)} was read. Import the others with --tag"
            source.notes.add(remark, f"{other} ({counted(len(tasks), 'task')})")
    return source


def _choose(path: Path, tagged: dict[str, list[Any]], wanted: str | None) -> str:
    if wanted in tagged:
        return wanted
    filled = [tag for tag, tasks in tagged.items() if tasks]
    if not wanted and len(filled) < 2:
        return (filled or list(tagged))[0]
    for tag in tagged if wanted else filled:
        if tag.lower() == (wanted or DEFAULT_TAG).lower():
            return tag
    raise PrizmError(
        f"{path} has no tag {one_line(wanted, 50)}." if wanted else f"{path} has several tags.",
        remedy=f"pass --tag with one of {listed(list(tagged), 20)}.",
    )


def _has_tasks(value: Any) -> bool:
    return isinstance(value, dict) and any(
        plain_key(key) == "tasks" and isinstance(it, list) for key, it in value.items()
    )


def _tasks(fields: dict[str, Any]) -> list[Any]:
    return [it for key in fields if plain_key(key) == "tasks" for it in as_list(fields[key])]
