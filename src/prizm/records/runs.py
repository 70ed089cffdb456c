"""Each run's record: when it ran, on which tasks, at what cost, and why it stopped.

A record is `runs/NUMBER.jsonl`. Each line holds the fields that changed, so an update costs the
same however many tasks came before, and a killed run leaves all that it knew.
"""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import is_locked, try_lock, unlock
from prizm.records.status import Status
from prizm.repo.repository import Repository


class RunTask(Struct, frozen=True):
    id: str
    # Ids get reused, and this names the journal.
    uid: str


class RunRecord(Struct, kw_only=True):
    number: int = 0
    # `run`, `resume`, or the kind of list.
    kind: str
    base: str
    # The branch that the user stayed on, which differs from `base` with `--onto`.
    started_from: str | None = None
    pid: int = 0
    background: bool = False
    started_at: float = 0.0
    ended_at: float | None = None
    tasks: list[RunTask] = []
    # Unfinished tasks of the list that the run did not work on.
    passed_over: list[Status] = []
    spent_usd: float = 0.0
    # As in a list run's last line. Without an end, `running` or `killed`.
    stopped_reason: str = ""
    cause: str = ""
    # What was published, or why it was not.
    publication: str = ""


class RunLog:
    """Writes one run's record, and holds the lock that shows the run to be alive."""

    def __init__(self, repo: Repository, record: RunRecord) -> None:
        _folder(repo).mkdir(parents=True, exist_ok=True)
        for number in count(max(run_numbers(repo), default=0) + 1):
            with suppress(FileExistsError):
                _path(repo, number).touch(exist_ok=False)
                break
        descriptor = try_lock(_path(repo, number), patience=5)
        assert descriptor is not None
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self.record = record
        record.number, record.pid, record.started_at = number, os.getpid(), time.time()
        self._append(record)

    def add_task(self, task: RunTask) -> None:
        with self._lock:
            if task not in self.record.tasks:
                self.record.tasks.append(task)
                self._append({"tasks": [task]})

    def update(self, **fields: object) -> None:
        with self._lock:
            for name, value in fields.items():
                setattr(self.record, name, value)
            self._append(fields)

    def end(self, stopped_reason: str, cause: str) -> None:
        self.update(stopped_reason=stopped_reason, cause=cause, ended_at=time.time())
        unlock(self._descriptor)

    def _append(self, fields: object) -> None:
        # A branch's name need not be valid UTF-8, which msgspec's own encoder would refuse.
        line = json.dumps(msgspec.to_builtins(fields), ensure_ascii=False) + "\n"
        # A full disk is for the task's journal to report.
        with suppress(OSError):
            os.write(self._descriptor, line.encode(errors="replace"))


def run_numbers(repo: Repository) -> list[int]:
    names = (path.stem for path in _folder(repo).glob("*.jsonl"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_runs(repo: Repository) -> Iterator[RunRecord]:
    """Newest first, and read only as far as they are asked for."""
    return filter(None, (_read(_path(repo, number)) for number in reversed(run_numbers(repo))))


def read_run(repo: Repository, number: int) -> RunRecord:
    if number in run_numbers(repo) and (record := _read(_path(repo, number))):
        return record
    raise PrizmError(f"There is no run {number}.", remedy="see `prizm report --all`.")


def _read(path: Path) -> RunRecord | None:
    # Asked first, because a run that ends meanwhile must not look killed.
    alive = is_locked(path)
    fields: dict[str, Any] = {}
    tasks = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            changes = msgspec.json.decode(line, type=dict[str, Any])
            tasks += changes.pop("tasks", [])
            fields |= changes
    try:
        record = msgspec.convert({**fields, "tasks": tasks}, RunRecord)
    except msgspec.ValidationError:
        return None  # Its first line is not written yet.
    if record.ended_at is None:
        record.stopped_reason = "running" if alive else "killed"
    return record


def _folder(repo: Repository) -> Path:
    return repo.records / "runs"


def _path(repo: Repository, number: int) -> Path:
    return _folder(repo) / f"{number}.jsonl"
