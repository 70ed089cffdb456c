"""What the pages know of tasks, read no more often than a large backlog can afford."""

import os
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

from prizm.backlog.document import FILE_NAMES
from prizm.backlog.lists import ListedTask, TaskList, default_path, load_list
from prizm.backlog.overview import all_statuses
from prizm.errors import PrizmError
from prizm.lifecycle.replies import Kind
from prizm.records.journal import Journal
from prizm.records.runs import RunRecord, read_runs
from prizm.records.status import Status
from prizm.records.store import Store
from prizm.repo.repository import Repository

GROUPS = {
    "needs": "Needs you",
    "running": "Running",
    "waiting": "Waiting",
    "landed": "Done",
    "skipped": "Skipped",
}
_GROUP_OF = {
    "running": "running",
    "pending": "waiting",
    "completed": "landed",
    "skipped": "skipped",
}
# An open page asks again and again, and reading every task may take this share of the time.
READING_SHARE = 0.15
RECENT_RUNS = 20


class Overview:
    """All tasks at one moment."""

    def __init__(self, repo: Repository) -> None:
        self.store = Store(repo)
        self.warnings: list[str] = []
        self.runs = list(islice(read_runs(repo), RECENT_RUNS))
        self.live_kinds = {run.kind for run in self.runs if run.stopped_reason == "running"}
        self.statuses = {it.id: it for it in all_statuses(repo, self.warnings.append, _list)}
        self.groups: dict[str, list[Status]] = {name: [] for name in GROUPS}
        for status in self.statuses.values():
            self.groups[self.group_of(status)].append(status)
        self.groups["needs"].sort(key=lambda status: status.status != "blocked")
        self.cost_usd = sum(status.cost_usd for status in self.statuses.values())

    def group_of(self, status: Status) -> str:
        will_be_taken_up = status.source and status.kind in self.live_kinds
        if status.status == "pending" and status.branch and not will_be_taken_up:
            return "needs"
        return _GROUP_OF.get(status.status, "needs")

    @property
    def main_run(self) -> RunRecord | None:
        """The latest, passing over those that only took one task further."""
        return next((run for run in self.runs if run.kind != "resume"), None)

    @cached_property
    def newest_landed(self) -> list[Status]:
        def written_at(status: Status) -> float:
            with suppress(OSError):
                return os.stat(f"{self.store.tasks}/{status.id}/journal.jsonl").st_mtime
            return 0

        return sorted(self.groups["landed"], key=written_at, reverse=True)

    @cached_property
    def listed(self) -> dict[str, tuple[TaskList, ListedTask]]:
        found: dict[str, tuple[TaskList, ListedTask]] = {}
        for kind in FILE_NAMES:
            path = default_path(self.store.repo.checkout, kind)
            # A faulty list is among the warnings.
            with suppress(PrizmError, FileNotFoundError):
                task_list = _list(path, kind)
                found |= {task.id: (task_list, task) for task in task_list.tasks}
        return found

    @cached_property
    def dependencies(self) -> dict[str, list[str]]:
        return {
            name: [it for it in dict.fromkeys(task.dependencies) if it in self.statuses]
            for name, (_, task) in self.listed.items()
            if name in self.statuses
        }

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name, needed in self.dependencies.items():
            for other in needed:
                found[other].append(name)
        return dict(found)

    def held_up_by(self, task_id: str) -> int:
        """How many tasks cannot start because of this one, directly or through others."""
        found, frontier = {task_id}, [task_id]
        while frontier:
            for name in self.dependents.get(frontier.pop(), ()):
                if name not in found and self.statuses[name].status in ("pending", "skipped"):
                    found.add(name)
                    frontier.append(name)
        return len(found) - 1

    def journal(self, task_id: str) -> Journal | None:
        """None if the task has not started. Its status tells of a damaged journal."""
        status = self.statuses.get(task_id)
        with suppress(PrizmError, FileNotFoundError):
            path = self.store.folder(task_id).journal
            journal = _journal(path, _stamp(path))
            # An id that has returned with another title is a new task.
            if status and journal.task.created.brief.title == status.title:
                return journal
        return None


class Watcher:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._lock = threading.Lock()
        self._latest: Overview | None = None
        self._good_until = 0.0

    def overview(self) -> Overview:
        # While one request reads, the others do not wait for it.
        latest = self._latest
        if latest and self._lock.locked():
            return latest
        with self._lock:
            started = time.monotonic()
            if self._latest is None or started >= self._good_until:
                self._latest = Overview(self._repo)
                self._good_until = started + (time.monotonic() - started) / READING_SHARE
            return self._latest

    def forget(self) -> None:
        with self._lock:
            self._latest = None


def _stamp(path: Path) -> tuple[int, ...]:
    stat = path.stat()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


@lru_cache(maxsize=128)
def _journal(path: Path, stamp: tuple[int, ...]) -> Journal:
    return Journal(path)


def _list(path: Path, kind: Kind) -> TaskList:
    return _list_as_of(path, kind, _stamp(path))


@lru_cache(maxsize=len(FILE_NAMES))
def _list_as_of(path: Path, kind: Kind, stamp: tuple[int, ...]) -> TaskList:
    return load_list(path, kind)
