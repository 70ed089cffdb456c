"""A list during a run: what is wanted of it, what has become of each task, and its file."""

import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from prizm.backlog import graph
from prizm.backlog.lists import ListedTask, load_list
from prizm.backlog.rewriting import stamp_of
from prizm.backlog.schedule import Schedule
from prizm.backlog.selection import select
from prizm.backlog.standing import is_record_of, own_standing, standings
from prizm.backlog.tasks import Status as ListStatus
from prizm.backlog.writeback import StatusChange, write_statuses
from prizm.lifecycle.replies import Kind
from prizm.records.status import Status, read_statuses
from prizm.records.store import Store

# A write reads the whole list, so writes are spaced out to take a small share of the time.
MIN_WRITE_INTERVAL = 0.5
WRITE_SHARE = 0.02


def list_word(status: str) -> ListStatus:
    return (
        "completed" if status == "completed" else "failed" if status == "failed" else "in_progress"
    )


class Board:
    def __init__(self, store: Store, path: Path, kind: Kind, selection: str | None) -> None:
        """Raises if the list or the selection is faulty."""
        self.path = path
        self.kind = kind
        self.records = {status.id: status for status in read_statuses(store)}
        self._stamp = stamp_of(path)
        self.tasks = load_list(path, kind)
        graph.validate(self.tasks.tasks)
        self._selected = select(self.tasks.tasks, selection) if selection else None
        self._unwritten: dict[str, StatusChange] = {}
        self._next_write = 0.0

    def asked_for(self) -> list[ListedTask]:
        """The selected tasks that no person has ruled out."""
        return [
            task
            for task in self.tasks.tasks
            if task.status not in ("skipped", "split")
            and (self._selected is None or task.id in self._selected)
        ]

    def has_record(self, task: ListedTask) -> bool:
        return is_record_of(self.records.get(task.id), task, self.kind)

    def standing(self, task: ListedTask) -> Status:
        return own_standing(task, self.tasks, self.records.get(task.id))

    def standings(self) -> dict[str, Status]:
        return standings(self.tasks, self.records)

    def schedule(self, taken: Collection[str] = ()) -> Schedule:
        completed = {it.id for it in self.tasks.tasks if self.standing(it).status == "completed"}
        wanted = [it for it in self.asked_for() if it.id not in taken and self._can_run(it)]
        return Schedule(
            self.tasks.tasks,
            wanted={task.id for task in wanted},
            completed=completed,
            begun={task.id for task in wanted if self.has_record(task)},
        )

    def _can_run(self, task: ListedTask) -> bool:
        status = self.standing(task)
        if status.status == "completed":
            # It landed, but its run was killed before it had tidied up.
            return status.workspace is not None
        if self.has_record(task):
            # A person who sets a failed task back to pending wants it tried again.
            return status.status != "failed" or task.status == "pending"
        return status.status == "pending"

    def update(self, status: Status, notes: list[str] | None = None) -> None:
        self.records[status.id] = status
        self.mark(status.id, status.title, list_word(status.status), notes)

    def mark(self, task_id: str, title: str, word: ListStatus, notes: Sequence[str] | None) -> None:
        task = self.tasks.by_id.get(task_id)
        # A person may have skipped the task before this run got to write about it.
        if task and task.status == "skipped" and word != "completed":
            self._unwritten.pop(task_id, None)
            return
        # The bug list's format has no completion notes.
        self._unwritten[task_id] = StatusChange(
            title, word, None if self.kind == "bugfix" else notes
        )
        if task and task.title == title:
            task.status = word

    def mark_the_rest(self, found: Mapping[str, Status]) -> None:
        """Catch the list up on tasks that were skipped, or that finished outside this run."""
        for task in self.asked_for():
            status = found[task.id].status
            word = task.status
            if self.has_record(task) and status == "completed":
                word = "completed"
            elif task.status in ("pending", "auto_skipped") and not self.has_record(task):
                # Only the feature list's format has this word.
                skipped = status == "skipped" and self.kind == "feature"
                word = "auto_skipped" if skipped else "pending"
            if word != task.status:
                self.mark(task.id, task.title, word, None)

    def reload_if_edited(self) -> bool:
        """Raises, and keeps the list as it was, while the file is faulty."""
        stamp = stamp_of(self.path)
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        tasks = load_list(self.path, self.kind)
        graph.validate(tasks.tasks)
        self.tasks = tasks
        for task_id, change in list(self._unwritten.items()):
            self.mark(task_id, change.title, change.status, change.notes)
        return True

    def write(self, *, now: bool = False) -> None:
        started = time.monotonic()
        if not self._unwritten or (started < self._next_write and not now):
            return
        try:
            before, after = write_statuses(self.path, self.kind, self._unwritten)
        finally:
            took = time.monotonic() - started
            self._next_write = started + max(MIN_WRITE_INTERVAL, took / WRITE_SHARE)
        self._unwritten = {}
        # Otherwise someone else has changed the list too, and it has yet to be reloaded.
        if before == self._stamp:
            self._stamp = after
