"""Limits how many agents work at once. Tasks that started earlier get a free slot first."""

import threading
from collections.abc import Callable

from prizm.errors import Stopped


class Slots:
    def __init__(self, capacity: int, changed: threading.Condition) -> None:
        self.capacity = capacity
        self.holders: set[str] = set()
        self.waiting: dict[str, float] = {}
        self.changed = changed

    @property
    def has_room(self) -> bool:
        """Whether a new task can start without delaying one that is under way."""
        with self.changed:
            return len(self.holders) + len(self.waiting) < self.capacity

    def take(self, task_id: str, started_at: float, should_stop: Callable[[], bool]) -> None:
        with self.changed:
            if task_id in self.holders:
                return
            self.waiting[task_id] = started_at
            try:
                while len(self.holders) >= self.capacity or started_at > min(self.waiting.values()):
                    if should_stop():
                        raise Stopped
                    self.changed.wait(0.1)
                self.holders.add(task_id)
            finally:
                del self.waiting[task_id]
                self.changed.notify_all()

    def take_now(self, task_id: str) -> None:
        """Even past the capacity, for a turn that others are queued behind."""
        with self.changed:
            self.holders.add(task_id)

    def release(self, task_id: str) -> None:
        with self.changed:
            if task_id in self.holders:
                self.holders.remove(task_id)
                self.changed.notify_all()
