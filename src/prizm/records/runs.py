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

# How `prizm daemon start` tells a run the name of its log.
LOG_VARIABLE = "PRIZM_DAEMON_LOG"


class Landing(Struct, frozen=True):
    """Kept with the run, so that its account need not replay every landed task's journal."""

    commit: str
    summary: str
    checks: str
    # Each way in which it has less assurance than the full lifecycle gives.
    caveats: list[str]


class RunTask(Struct):
    """A run's share of a task, which other runs may have begun or may finish."""

    id: str
    # Ids get reused, and this names the journal.
    uid: str
    title: str
    base: str
    turns: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    landing: Landing | None = None

    @property
    def landed(self) -> bool:
        return self.landing is not None

    def add(self, more: RunTask) -> None:
        self.turns += more.turns
        self.tokens += more.tokens
        self.cost_usd += more.cost_usd
        self.landing = more.landing or self.landing


class Publication(Struct, frozen=True):
    done: bool
    # What was published, or why it was not and what to do.
    text: str
    pull_request: str | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.pull_request or ''}".strip()


class RunRecord(Struct, kw_only=True):
    number: int = 0
    # `run`, `resume`, or the kind of list.
    kind: str
    base: str
    onto: bool = False
    # With `--onto`: the user's branch, if `base` began at its tip.
    started_from: str | None = None
    pid: int = 0
    # For a run in the background: the name of its output's file.
    log: str | None = None
    started_at: float = 0.0
    ended_at: float | None = None
    tasks: list[RunTask] = []
    # Unfinished tasks of the list that the run did not work on.
    passed_over: list[Status] = []
    # As in a list run's last line. Without an end, `running` or `killed`.
    stopped_reason: str = ""
    cause: str = ""
    # By branch: the latest attempt to publish what this run landed there.
    publications: dict[str, Publication] = {}

    @property
    def spent_usd(self) -> float:
        return sum(task.cost_usd for task in self.tasks)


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
        self._tasks: dict[str, RunTask] = {}
        self._path = _path(repo, number)
        self.record = record
        record.number, record.pid, record.started_at = number, os.getpid(), time.time()
        _append(self._path, record)

    def add_to_task(self, share: RunTask) -> None:
        with self._lock:
            known = self._tasks.setdefault(share.uid, share)
            if known is share:
                self.record.tasks.append(share)
            else:
                known.add(share)
            _append(self._path, {"tasks": [known]})

    def close(self) -> None:
        unlock(self._descriptor)


def amend_run(repo: Repository, record: RunRecord, **fields: object) -> None:
    for name, value in fields.items():
        setattr(record, name, value)
    _append(_path(repo, record.number), fields)


def run_numbers(repo: Repository) -> list[int]:
    names = (path.stem for path in _folder(repo).glob("*.jsonl"))
    return sorted(int(name) for name in names if name.isdecimal())


def read_runs(repo: Repository) -> Iterator[RunRecord]:
    """Newest first, and read only as far as they are asked for."""
    return filter(None, (_read(_path(repo, number)) for number in reversed(run_numbers(repo))))


def read_run(repo: Repository, number: int) -> RunRecord:
    if number in run_numbers(repo) and (record := _read(_path(repo, number))):
        return record
    raise PrizmError(f"There is no run {number}.", remedy="see `prizm report --list`.")


def _append(path: Path, fields: object) -> None:
    # A branch's name need not be valid UTF-8, which msgspec's own encoder would refuse.
    line = json.dumps(msgspec.to_builtins(fields), ensure_ascii=False) + "\n"
    # A full disk is for the task's journal to report.
    with suppress(OSError), path.open("ab", buffering=0) as file:
        file.write(line.encode(errors="replace"))


def _read(path: Path) -> RunRecord | None:
    # Asked first, because a run that ends meanwhile must not look killed.
    alive = is_locked(path)
    fields: dict[str, Any] = {}
    tasks: dict[str, Any] = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            changes = msgspec.json.decode(line, type=dict[str, Any])
            tasks |= {task["uid"]: task for task in changes.pop("tasks", [])}
            fields |= changes
    try:
        record = msgspec.convert({**fields, "tasks": list(tasks.values())}, RunRecord)
    except msgspec.ValidationError:
        return None  # Its first line is not written yet.
    if record.ended_at is None:
        record.stopped_reason = "running" if alive else "killed"
    return record


def _folder(repo: Repository) -> Path:
    return repo.records / "runs"


def _path(repo: Repository, number: int) -> Path:
    return _folder(repo) / f"{number}.jsonl"
