"""Seeded backlogs, and the best times that can be had on them."""

import heapq
import random
from dataclasses import dataclass

from prizm.backlog.schedule import Schedule
from prizm.backlog.tasks import SIZES, ListedTask

KINDS = ("equal", "uneven", "graph")
COUNT = 16


@dataclass(frozen=True)
class Task:
    name: str
    seconds: float = 0
    after: tuple[str, ...] = ()
    # What the agent runs when its time is up. By default it writes the task's file.
    shell: str = ""
    estimate: str | None = None

    @property
    def script(self):
        """Tasks write Python files, because Bernstein tests no other change."""
        work = self.shell or f"echo 'NAME = \"{self.name}\"' > {self.name}.py"
        return f'echo {self.name} >> "$HOME/starts"; sleep {self.seconds}; {work}'


def backlog(kind, seed, *, estimates):
    """Tasks of 5 to 25 s, each listed after those that it depends on."""
    dice, tasks = random.Random(f"{kind}-{seed}"), []
    for number in range(COUNT):
        seconds = 10 if kind == "equal" else dice.choice((5, 5, 5, 7, 9, 12, 18, 25))
        # Four layers of four, in which a task needs up to two of the layer before.
        layer = tasks[max(0, number // 4 - 1) * 4 : number // 4 * 4] if kind == "graph" else []
        needs = dice.sample(layer, dice.choice((0, 1, 1, 2))) if layer else []
        size = "low" if seconds < 8 else "medium" if seconds < 15 else "high"
        after = tuple(sorted(task.name for task in needs))
        tasks.append(Task(f"t{number:02}", seconds, after, estimate=size if estimates else None))
    return tasks


def lower_bound(tasks, jobs):
    """The larger of the work per agent and the critical path."""
    ends = {}
    for task in tasks:
        ends[task.name] = task.seconds + max((ends[name] for name in task.after), default=0)
    return max(sum(task.seconds for task in tasks) / jobs, *ends.values())


def ideal(tasks, jobs, suite_seconds):
    """Prizm's order with no overhead: a task lands one suite run after its agent is done."""
    seconds = {task.name: task.seconds for task in tasks}
    listed = [
        ListedTask(id=it.name, title="", size=SIZES[it.estimate or "medium"], dependencies=it.after)
        for it in tasks
    ]
    schedule = Schedule(listed, wanted=seconds, completed=())
    now, free, events = 0.0, jobs, []
    while True:
        while free and schedule.has_ready:
            name, free = schedule.take(), free - 1
            heapq.heappush(events, (now + seconds[name], "agent done", name))
            heapq.heappush(events, (now + seconds[name] + suite_seconds, "landed", name))
        if not events:
            return now
        now = events[0][0]
        while events and events[0][0] == now:
            _, what, name = heapq.heappop(events)
            if what == "landed":
                schedule.complete(name)
            else:
                free += 1
