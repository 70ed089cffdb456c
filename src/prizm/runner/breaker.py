"""Notices when task after task stops for one cause, so that a run does not pay for it again."""

from prizm.gates.checks import is_red
from prizm.lifecycle.rules import SETUP_FAILED
from prizm.lifecycle.task import Task
from prizm.runner.run import Stop

STREAK = 3


class Breaker:
    def __init__(self, *, on_any_failure: bool) -> None:
        self.on_any_failure = on_any_failure
        self.counts: dict[tuple[str, str], int] = {}
        self.tripped: Stop | None = None

    def landed(self) -> None:
        """A task that lands shows that the cause was not common to all."""
        if not self.on_any_failure:
            self.counts, self.tripped = {}, None

    def stopped(self, task: Task) -> None:
        assert task.halt
        if self.on_any_failure and task.halt.status == "failed":
            self.tripped = Stop("failure", f"{task.id} failed, and STOP_ON_FAILURE is set.")
        elif cause := _shared_cause(task):
            self.counts[cause] = self.counts.get(cause, 0) + 1
            if self.counts[cause] >= STREAK:
                told = f"{STREAK} tasks stopped for one cause: {cause[1]}"
                self.tripped = Stop(cause[0], told, task.halt.remedy)


def _shared_cause(task: Task) -> tuple[str, str] | None:
    """A word for the summary line and a description, if the cause may lie outside the task."""
    halt = task.halt
    if halt is None or halt.holds or halt.status == "interrupted":
        return None
    if halt.result == SETUP_FAILED:
        return "setup_failed", halt.cause.partition("\n")[0].removesuffix(":")
    if halt.stage == "test" and task.base_check and any(map(is_red, task.base_check.runs)):
        return "red_base", "the checks fail on the base itself."
    if task.agent_is_failing:
        return "agent_failing", task.last_problem
    if halt.stage in ("test", "commit") and halt.status == "blocked":
        return "blocked", halt.cause
    return None
