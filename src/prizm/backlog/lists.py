"""Loads the feature, bug-fix and refactor lists."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from prizm.backlog.briefs import describe
from prizm.backlog.document import FILE_NAMES, decode, read_content
from prizm.backlog.links import link_dependencies
from prizm.backlog.tasks import PRIORITIES, UNRANKED, ListedTask, field, read_task
from prizm.errors import PrizmError
from prizm.lifecycle.replies import Brief, Kind

__all__ = ["ListedTask", "TaskList", "default_path", "load_list"]


class TaskList:
    def __init__(self, path: Path, kind: Kind, tasks: list[ListedTask], context: Any) -> None:
        self.path = path
        self.kind = kind
        self.tasks = tasks
        self._context = context

    @cached_property
    def by_id(self) -> dict[str, ListedTask]:
        return {task.id: task for task in self.tasks}

    def brief(self, task: ListedTask, notes: Mapping[str, Sequence[str]] | None = None) -> Brief:
        """`notes` has the completion notes of tasks that finished since the list was loaded."""
        earlier = {
            f"{other.id} ({other.title})": list((notes or {}).get(other.id, ()))
            or field(other, "completion_notes")
            for other in (self.by_id[name] for name in task.dependencies if name in self.by_id)
        }
        context = {
            "part_of": [
                {whole.title: field(whole, "description") or whole.id}
                for whole in self._split
                if task.id in whole.parts
            ],
            "project_context": self._context,
            "notes_from_the_tasks_that_this_builds_on": earlier,
        }
        return Brief(task.id, self.kind, task.title, describe(task, context))

    @cached_property
    def _split(self) -> list[ListedTask]:
        return [task for task in self.tasks if task.parts]


def default_path(checkout: Path, kind: Kind) -> Path:
    usual = checkout / ".prizmkit" / "plans" / FILE_NAMES[kind]
    oldest = checkout / FILE_NAMES[kind]
    return oldest if not usual.exists() and oldest.exists() else usual


def load_list(path: Path, kind: Kind) -> TaskList:
    """Faults of the dependency graph are left to `graph.validate`, so that `status` still works."""
    fields, entries = decode(path, kind, read_content(path))
    tasks = list(read_tasks(path, entries).values())
    link_dependencies(tasks)
    _rank_the_unranked(tasks)
    return TaskList(path, kind, tasks, fields.get("globalcontext"))


def read_tasks(path: Path, entries: list[Any]) -> dict[int, ListedTask]:
    """By index in the array, whose empty entries are passed over."""
    tasks = {
        index: read_task(path, index + 1, entry)
        for index, entry in enumerate(entries)
        if entry not in (None, {}, "")
    }
    spellings: dict[str, str] = {}
    for task in tasks.values():
        if (other := spellings.setdefault(task.id.lower(), task.id)) != task.id:
            raise PrizmError(
                f"{path}: the ids {other} and {task.id} differ only in letter case.",
                remedy="rename one; on some systems they would share a folder and a branch.",
            )
    return tasks


def _rank_the_unranked(tasks: list[ListedTask]) -> None:
    """No priority means medium, or last where the others are numbered past the words' ranks."""
    last = max((task.priority for task in tasks if task.priority != UNRANKED), default=0)
    for task in tasks:
        if task.priority == UNRANKED:
            task.priority = last + 1 if last > PRIORITIES["low"] else PRIORITIES["medium"]
