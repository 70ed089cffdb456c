"""Decides which suites may run at the same time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prizm.errors import Stopped


@dataclass(eq=False)
class Pass:
    """One suite's leave to run."""

    alone: bool
    # Another suite ran at some time during this one.
    crowded: bool = False


class Traffic:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._changed = threading.Condition()
        # In order of arrival, so that one which must be alone is not overtaken for ever.
        self._waiting: list[Pass] = []
        self._running: list[Pass] = []

    @contextmanager
    def enter(self, should_stop: Callable[[], bool], *, alone: bool = False) -> Iterator[Pass]:
        mine = Pass(alone)
        with self._changed:
            self._waiting.append(mine)
        try:
            while not self._start(mine):
                # Outside the lock, because it may take the merge queue's.
                if should_stop():
                    raise Stopped
            yield mine
        finally:
            with self._changed:
                (self._running if mine in self._running else self._waiting).remove(mine)
                self._changed.notify_all()

    def _start(self, mine: Pass) -> bool:
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_room_for(mine), timeout=0.05):
                return False
            self._running.append(self._waiting.pop(0))
            for each in self._running:
                each.crowded = each.crowded or len(self._running) > 1
            self._changed.notify_all()
            return True

    def _has_room_for(self, mine: Pass) -> bool:
        limit = 1 if any(each.alone for each in [mine, *self._running]) else self.capacity
        return self._waiting[0] is mine and len(self._running) < limit
