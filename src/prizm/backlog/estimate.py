"""How far a list run has come, and how long the rest may take."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from prizm.backlog import graph
from prizm.backlog.board import Board
from prizm.backlog.lists import ListedTask

# A task that is overdue still has something left.
LEAST_SHARE_LEFT = 0.1


class Outlook(Struct, frozen=True):
    total: int
    landed: int
    stopped: int
    # None until a task has landed in this run.
    seconds_left: float | None


def outlook(
    board: Board, under_way: Mapping[str, float], took: Mapping[str, float], jobs: int
) -> Outlook:
    """`under_way` and `took` have the seconds of tasks that are running, and that have landed."""
    found, asked = board.standings(), board.asked_for()
    words = {task.id: found[task.id].status for task in asked}
    words.update(
        (name, "running") for name in under_way if words.get(name) not in (None, "completed")
    )
    counts = Counter(words.values())
    to_do = [task for task in asked if words[task.id] in ("pending", "running", "interrupted")]
    timed = [task for task in asked if task.id in took]
    left = None
    if timed and to_do:
        pace = sum(took[task.id] for task in timed) / sum(task.size for task in timed)
        left = seconds_left(to_do, under_way, pace, jobs)
    stopped = len(asked) - counts["completed"] - len(to_do)
    return Outlook(len(asked), counts["completed"], stopped, left)


def seconds_left(
    to_do: list[ListedTask], under_way: Mapping[str, float], pace: float, jobs: int
) -> float:
    """The work shared among the agents, or its longest chain if that takes longer."""
    rest = []
    for task in to_do:
        whole = task.size * pace
        left = max(whole - under_way.get(task.id, 0), whole * LEAST_SHARE_LEFT)
        rest.append(replace(task, size=left, status="pending"))
    shared = sum(task.size for task in rest) / max(jobs, len(under_way))
    return max(shared, *graph.remaining_path(rest).values())
