"""What a journal's events show that the task's latest state no longer does."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from prizm.lifecycle import events
from prizm.lifecycle.events import AnyEvent
from prizm.lifecycle.fold import apply, replay
from prizm.lifecycle.review import Review
from prizm.lifecycle.task import Task
from prizm.records.story import tell

DOING = {
    "plan": "writing the spec and plan",
    "plan_review": "reviewing its plan",
    "implement": "writing the code",
    "code_review": "reviewing its change",
    "independent_review": "with the independent reviewer",
    "adjudicate": "weighing the corrections",
    "repair": "repairing",
    "retrospective": "updating the docs",
}


class Moment(Struct, frozen=True):
    seq: int
    at: float
    text: str


def moments(history: Sequence[AnyEvent]) -> Iterator[Moment]:
    step = None
    for event, task in _states(history):
        step = event.step if isinstance(event, events.TurnStarted) else step
        if text := tell(event, task, step):
            yield Moment(event.seq, event.at, text)


def all_reviews(history: Sequence[AnyEvent]) -> list[Review]:
    """Every execution, oldest first. A task keeps only the last of each stage."""
    found = {id(it): it for _, task in _states(history) for it in task.reviews.values()}
    return [review for review in found.values() if review.entries]


def _states(history: Sequence[AnyEvent]) -> Iterator[tuple[AnyEvent, Task]]:
    task = replay(history[:1])
    for event in history:
        apply(task, event)
        yield event, task
