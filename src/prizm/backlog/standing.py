"""Where a list's tasks stand, by the list and the journals together."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from prizm.backlog.lists import ListedTask, TaskList
from prizm.records.status import Status

# What the list's own word means for a task that has no journal. Any other word means `pending`.
_LIST_WORDS = {
    "completed": ("completed", None, None),
    "failed": ("failed", "The list marks it failed.", "run `prizm {kind} unskip {id}`."),
    "skipped": ("skipped", "The list marks it skipped.", "run `prizm {kind} unskip {id}`."),
    "split": ("skipped", "It was split into other tasks.", None),
    "needs_info": (
        "blocked",
        "The list marks it needs_info.",
        "add what is missing, mark it pending.",
    ),
}


def source_name(checkout: Path, path: Path) -> str:
    """How a journal names its task's list, without an absolute path."""
    path = path.parent.resolve() / path.name
    return path.relative_to(checkout).as_posix() if path.is_relative_to(checkout) else path.name


def is_record_of(record: Status | None, task: ListedTask, kind: str) -> bool:
    """Lists get regenerated, and an id that returns with another title is a new task."""
    return record is not None and (record.title, record.kind) == (task.title, kind)


def own_standing(task: ListedTask, task_list: TaskList, record: Status | None) -> Status:
    """Without regard to its dependencies."""
    kind = task_list.kind
    if record and is_record_of(record, task, kind):
        # A journal outranks the list, except where a person has closed the task by hand.
        closed = task.status in ("completed", "skipped", "split")
        if record.status in ("completed", "running", task.status) or not closed:
            return record
    status = Status(id=task.id, kind=kind, title=task.title, status="pending")
    # This word was written here for the task that had the id before.
    is_inherited = (
        record is not None
        and record.status == task.status == "completed"
        and task_list.path.as_posix().endswith(f"/{record.source}")
    )
    if task.status in _LIST_WORDS and not is_inherited:
        status.status, status.reason, remedy = _LIST_WORDS[task.status]
        status.next = remedy and remedy.format(kind=kind, id=task.id)
    return status


def standings(task_list: TaskList, records: Mapping[str, Status]) -> dict[str, Status]:
    found = {
        task.id: own_standing(task, task_list, records.get(task.id)) for task in task_list.tasks
    }
    stopped = [name for name, it in found.items() if it.status in ("failed", "skipped", "blocked")]
    if stopped:
        _skip_dependents(task_list, found, stopped)
    return found


def _skip_dependents(task_list: TaskList, found: dict[str, Status], stopped: list[str]) -> None:
    waiting = defaultdict(list)
    for task in task_list.tasks:
        for name in task.dependencies:
            waiting[name].append(task.id)
    while stopped:
        cause = stopped.pop()
        for status in (found[name] for name in waiting[cause]):
            if status.status == "pending" and status.branch is None:
                status.status = "skipped"
                status.reason = f"It depends on {cause}, which did not complete."
                stopped.append(status.id)
