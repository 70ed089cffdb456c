"""Chooses tasks by id and range, as in `F-001,F-005:F-010`."""

import re
from collections.abc import Sequence

from prizm.backlog.tasks import ListedTask
from prizm.errors import PrizmError
from prizm.text import listed, one_line

_HOW = "give ids and ranges with commas between them, as in F-001,F-005:F-010."


def select(tasks: Sequence[ListedTask], selection: str) -> set[str]:
    """A range goes by id, whatever the file's order. A split task brings its parts."""
    by_id = {task.id.lower(): task for task in tasks}

    def find(name: str) -> ListedTask:
        if task := by_id.get(name.lower()):
            return task
        raise PrizmError(
            f"The list has no task {one_line(name, 80)}.",
            remedy=f"choose from {listed([task.id for task in tasks])}." if tasks else "add it.",
        )

    chosen: list[ListedTask] = []
    for term in ":".join(map(str.strip, selection.split(":"))).replace(",", " ").split():
        ends = term.split(":")
        if len(ends) > 2 or not all(ends):
            raise PrizmError(f"`{one_line(term, 80)}` is not an id or a range.", remedy=_HOW)
        first, last = find(ends[0]), find(ends[-1])
        chosen += [first] if len(ends) == 1 else _between(tasks, first.id, last.id)
    if not chosen:
        raise PrizmError("The selection names no task.", remedy=_HOW)
    return {name for task in chosen for name in (task.id, *task.parts)}


def _between(tasks: Sequence[ListedTask], first: str, last: str) -> list[ListedTask]:
    low, high = _order(first), _order(last)
    if low > high:
        raise PrizmError(f"The range {first}:{last} runs backwards.", remedy=f"use {last}:{first}.")
    return [task for task in tasks if low <= _order(task.id) <= high]


def _order(task_id: str) -> str:
    """F-999 comes before F-1000."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(64), task_id.lower())
