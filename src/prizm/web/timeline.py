"""Where a run's time and money went."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from msgspec import Struct

from prizm.lifecycle import events
from prizm.records.history import DOING
from prizm.records.journal import Journal
from prizm.records.runs import RunRecord, RunTask

KINDS = {
    "agent": "Agent",
    "reviewer": "Independent reviewer",
    "checks": "Checks",
    "queue": "Merge queue",
    "person": "Waiting for you",
}


class Span(Struct):
    kind: str
    label: str
    start: float
    end: float
    cost_usd: float = 0.0


class Timeline(Struct):
    rows: list[tuple[RunTask, list[Span]]]
    start: float
    end: float

    def percent(self, at: float) -> float:
        return round(100 * (at - self.start) / max(self.end - self.start, 0.001), 2)

    @property
    def cost_usd(self) -> float:
        return sum(span.cost_usd for _, spans in self.rows for span in spans)

    def cost_path(self) -> str:
        """What had been spent by each moment, in a box of 100 by 100."""
        paid = sorted((it.end, it.cost_usd) for _, row in self.rows for it in row if it.cost_usd)
        totals, whole = accumulate(cost for _, cost in paid), self.cost_usd
        steps = (
            f"H{self.percent(at)}V{100 - 100 * total / whole:.1f}"
            for (at, _), total in zip(paid, totals, strict=True)
        )
        return f"M0 100{''.join(steps)}H100V100"


def timeline(run: RunRecord, tasks: Sequence[tuple[RunTask, Journal | None]]) -> Timeline:
    written = [journal.task.updated_at for _, journal in tasks if journal]
    end = time.time() if run.stopped_reason == "running" else run.ended_at
    end = end or max(written, default=run.started_at)
    rows = []
    for share, journal in tasks:
        # A task that was reset since has another journal.
        history = journal.events if journal and journal.task.created.uid == share.uid else []
        spans = [
            Span(it.kind, it.label, max(it.start, run.started_at), min(it.end, end), it.cost_usd)
            for it in _spans(history, end)
            if it.end > run.started_at and it.start < end
        ]
        rows.append((share, spans))
    shown = [span for _, spans in rows for span in spans]
    start = min((span.start for span in shown), default=run.started_at)
    return Timeline(rows, start, max((span.end for span in shown), default=end))


def _spans(history: Sequence[events.AnyEvent], now: float) -> Iterator[Span]:
    # These two are recorded whenever they come, and end nothing that is under way.
    steps = [it for it in history if not isinstance(it, events.BaseChecked | events.Noted)]
    going: Span | None = None
    for before, event in pairwise(steps):
        if going and isinstance(event, events.TurnFinished):
            going.cost_usd = event.reply.usage.cost_usd
        replied = isinstance(event, events.Answered | events.Approved | events.Started)
        if going and (
            isinstance(event, events.TurnFinished) or (replied and going.kind == "person")
        ):
            going.end = event.at
            yield going
            going = None
        match event:
            case events.TurnStarted(step=step):
                kind = "reviewer" if step == "independent_review" else "agent"
                going = Span(kind, DOING.get(step, step), event.at, now)
            case events.Halted(status="blocked" | "failed") if going is None:
                going = Span("person", "waiting for you", event.at, now)
            case events.Checked(runs=runs):
                began = max(before.at, event.at - sum(it.seconds for it in runs if not it.cached))
                yield Span("queue", "waiting for its checks", before.at, began)
                yield Span("checks", f"checks: {event.outcome}", began, event.at)
            case events.Committed() | events.Landed() | events.BaseMoved() | events.Rebased():
                yield Span("queue", "in the merge queue", before.at, event.at)
    if going:
        yield going
