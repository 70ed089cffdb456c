"""Which task starts next. Pure: the scheduler and its simulation both use it."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from prizm.backlog.graph import remaining_path
from prizm.backlog.tasks import ListedTask


class Schedule:
    """A task is ready as soon as all that it depends on has landed."""

    def __init__(
        self,
        tasks: Sequence[ListedTask],
        *,
        wanted: Collection[str],
        completed: Collection[str],
        begun: Collection[str] = (),
    ) -> None:
        lengths = remaining_path(
            [replace(it, status="completed" if it.id in completed else "pending") for it in tasks]
        )
        self._ready: list[tuple[bool, float, float, int, str]] = []
        self._ranks = {}
        self._unmet: dict[str, int] = {}
        self._waiting_for: defaultdict[str, list[str]] = defaultdict(list)
        for position, task in enumerate(tasks):
            if task.id in wanted:
                rank = (task.id not in begun, task.priority, -lengths[task.id], position, task.id)
                self._ranks[task.id] = rank
                unmet = {name for name in task.dependencies if name not in completed}
                self._unmet[task.id] = len(unmet)
                for name in unmet:
                    self._waiting_for[name].append(task.id)
                if not unmet:
                    heapq.heappush(self._ready, rank)

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)

    def take(self) -> str:
        """Begun work first, then by priority, then by the longest remaining path."""
        return heapq.heappop(self._ready)[-1]

    def complete(self, task_id: str) -> None:
        for name in self._waiting_for.pop(task_id, ()):
            self._unmet[name] -= 1
            if not self._unmet[name]:
                heapq.heappush(self._ready, self._ranks[name])
