"""Where each task's records live. `prizm status` loads this, so it imports little."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import try_lock, unlock
from prizm.repo.repository import Repository

# How far back in history to look for ids that another clone has used.
COMMITS_SEARCHED = 500


class TaskIsBusy(PrizmError):
    pass


class TaskFolder(Struct, frozen=True):
    path: Path

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def lock(self) -> Path:
        return self.path / "lock"

    @property
    def artifacts(self) -> Path:
        return self.path / "artifacts"

    @property
    def host(self) -> Path:
        """What a conversation has told of its agent and model."""
        return self.path / "host.json"

    def turn(self, number: int) -> Path:
        return self.path / "turns" / str(number)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        # `status` holds the lock for an instant when it looks.
        lock = try_lock(self.lock, patience=0.2)
        if lock is None:
            raise TaskIsBusy(
                f"{self.path.name} is being run by another process.",
                remedy="wait for it, or stop that run first.",
            )
        try:
            yield
        finally:
            unlock(lock)


class Store:
    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.tasks = repo.records / "tasks"
        self.archive = repo.records / "archive"

    def ids(self) -> list[str]:
        return os.listdir(self.tasks) if self.tasks.exists() else []

    def folder(self, task_id: str) -> TaskFolder:
        return TaskFolder(self.tasks / task_id)

    def find(self, task_id: str) -> TaskFolder:
        for known in self.ids():
            if known.casefold() == task_id.casefold() and self.folder(known).journal.exists():
                return self.folder(known)
        raise PrizmError(
            f"No task `{task_id}` has been started here.", remedy="see `prizm status` for the ids."
        )

    def allocate_id(self) -> str:
        trailers = "--format=%(trailers:key=Prizm-Task,valueonly)"
        landed = self.repo.git("log", f"-{COMMITS_SEARCHED}", "--no-show-signature", trailers)
        used = re.findall(r"^T-(\d{1,9})$", "\n".join([landed, *self.ids()]), re.MULTILINE)
        number = max(map(int, used), default=0)
        while True:
            number += 1
            try:
                self.folder(f"T-{number:03}").path.mkdir(parents=True)
            except FileExistsError:
                continue
            return f"T-{number:03}"

    def move_to_archive(self, folder: TaskFolder) -> None:
        """Empty the folder but for its lock, which the caller holds."""
        target = self.archive / f"{folder.path.name}-{os.urandom(4).hex()}"
        target.mkdir(parents=True)
        # The journal goes last: without it, the folder counts as a task that never started.
        for path in sorted(folder.path.iterdir(), key=lambda path: path == folder.journal):
            if path != folder.lock:
                path.rename(target / path.name)
