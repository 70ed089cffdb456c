"""Shows a run: a line per event on stderr, a live view at a terminal, JSON for scripts."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import msgspec
from msgspec import Struct

from prizm.clock import clock_time, duration
from prizm.lifecycle import events
from prizm.lifecycle.events import AnyEvent
from prizm.lifecycle.replies import Step
from prizm.lifecycle.task import Task
from prizm.records.history import DOING
from prizm.records.story import tell
from prizm.text import one_line, printable
lazy from prizm.backlog.board import Board
lazy from prizm.backlog.estimate import Outlook, outlook
lazy from prizm.cli.live_view import LiveView

# Without a terminal, what an agent is doing, and the overall state, are printed at most this often.
PLAIN_ACTIVITY_SECONDS = 15
# An outlook reads the whole list, so renewals are spaced out to take this share of the time.
OUTLOOK_SHARE = 0.02

_as_json = False


class Row(Struct):
    started: float
    title: str
    stage: str = ""
    cost_usd: float = 0.0
    activity: str = ""
    step: Step | None = None
    printed_at: float = 0.0
    # A task that was only finished in this run says nothing of how long one takes.
    from_scratch: bool = False

    def figures(self, now: float) -> str:
        return f"{duration(now - self.started):>5} {f'${self.cost_usd:.2f}':>6}"


class Overall(Struct):
    outlook: Outlook
    seconds: float
    spent_usd: float

    def phrases(self) -> list[str]:
        outlook = self.outlook
        phrases = [f"{outlook.landed} of {outlook.total} done"]
        if outlook.stopped:
            phrases.append(f"{outlook.stopped} stopped")
        phrases.append(f"${self.spent_usd:.2f}")
        if outlook.seconds_left is not None:
            phrases.append(f"{_roughly(outlook.seconds_left)} left")
        return phrases


def print_events_as_json() -> None:
    """From now on stdout holds events alone, and what is said in words goes to stderr."""
    global _as_json
    _as_json = True


def say(text: str, *, err: bool = False) -> None:
    _print(text, sys.stderr if err or _as_json else sys.stdout)


def _print(text: str, stream: TextIO) -> None:
    try:
        # One write, so that no other thread's line can get between the text and its end.
        print(f"{printable(text)}\n", end="", file=stream, flush=True)
    except OSError:
        # The terminal was closed, and the run must still put everything in order.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def emit(event: str, **fields: object) -> None:
    """One line of `--json`. It is ASCII, so no text in it can act on a terminal."""
    if _as_json:
        line = msgspec.to_builtins({"event": event, "at": time.time(), **fields})
        _print(json.dumps(line), sys.stdout)


class Progress:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.lock = threading.RLock()
        self.view: LiveView | None = None
        self.started = time.monotonic()
        self.spent_usd = 0.0
        self.took: dict[str, float] = {}
        self._stopped: dict[str, Row] = {}
        self._list: tuple[Board, int] | None = None
        self._outlook: Outlook | None = None
        self._renew_at = self._overall_said_at = 0.0

    @contextmanager
    def showing(self) -> Iterator[None]:
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not _as_json:
            self.view = LiveView(self.rows, self.overall)
            self.view.live.start()
        try:
            yield
        finally:
            self.finish()

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self.view:
            self.view.live.stop()
        yield
        if self.view:
            self.view.live.start()

    def finish(self) -> None:
        """Clears the live rows, so that a closing summary can take their place."""
        with self.lock:
            if self.view:
                self.view.live.stop()
                self.view = None
                # Also lets go of a closed terminal, on which Python's last flush would fail.
                say("", err=True)

    @contextmanager
    def following(self, board: Board, jobs: int) -> Iterator[None]:
        """Also show how far this list has come."""
        self._list = board, jobs
        yield
        self.finish()

    def overall(self) -> Overall | None:
        """The view calls this while it holds a lock of its own, so it must not take ours."""
        if self._list is None:
            return None
        now = time.monotonic()
        if self._outlook is None or now >= self._renew_at:
            board, jobs = self._list
            under_way = {name: now - row.started for name, row in self.rows.copy().items()}
            self._outlook = outlook(board, under_way, self.took.copy(), jobs)
            self._renew_at = now + max(1, (time.monotonic() - now) / OUTLOOK_SHARE)
        return Overall(self._outlook, now - self.started, self.spent_usd)

    def event(self, task: Task, event: AnyEvent) -> None:
        with self.lock:
            row = self._update_row(task, event)
            text = tell(event, task, row.step)
            _emit_event(task, event, text)
            if text and (tone := self._tone(task, event, row.step)):
                if self.view and self._list and isinstance(event, events.Halted):
                    # The run goes on, and a person who watches can reply before its summary.
                    text = f"{row.title.rstrip('.')}. {one_line(event.cause, 300)}"
                    self._line(tone, task.id, row, text, f"Next: {one_line(event.remedy, 300)}")
                else:
                    self._line(tone, task.id, row, text)
            if task.halt or task.cleaned_up:
                # What is said of it as it is put away still belongs to this row.
                self._stopped[task.id] = self.rows.pop(task.id)
                self._say_overall()

    def activity(self, task: Task, text: str) -> None:
        with self.lock:
            row, line = self.rows.get(task.id), one_line(text[:1000], 200)
            if row and line:
                if line != row.activity:
                    emit("Activity", task=task.id, text=line)
                row.activity = line
                if not self.view and time.monotonic() - row.printed_at > PLAIN_ACTIVITY_SECONDS:
                    self._line("plain", task.id, row, f"{row.stage}: {line}")

    def notice(self, text: str) -> None:
        with self.lock:
            emit("Notice", text=text)
            if self.view:
                self.view.notice(printable(text))
            else:
                say(text, err=True)

    def _update_row(self, task: Task, event: AnyEvent) -> Row:
        now = time.monotonic()
        earlier = self._stopped if task.halt or task.cleaned_up else {}
        row = (
            self.rows.get(task.id)
            or earlier.get(task.id)
            or Row(now, one_line(task.created.brief.title, 200))
        )
        row.stage, row.cost_usd = task.stage, task.usage.cost_usd
        if task.open_turn and isinstance(event, events.TurnStarted | events.Started):
            row.step = task.open_turn.step
            row.activity = DOING.get(row.step, row.step)
        elif isinstance(event, events.TurnFinished):
            self.spent_usd += event.reply.usage.cost_usd
            row.activity = "waiting for its next step"
        elif isinstance(event, events.Prepared):
            row.from_scratch = True
        elif isinstance(event, events.Landed) and row.from_scratch:
            self.took[task.id] = now - row.started
        if task.limited_until:
            row.activity = f"usage limit, waiting until {clock_time(task.limited_until)}"
        self.rows[task.id] = row
        return row

    def _tone(self, task: Task, event: AnyEvent, step: Step | None) -> str | None:
        """None for an event that gets no line."""
        tone = _tone_of(task, event, step)
        # The run names the account once.
        if isinstance(event, events.Started):
            return None
        if self.view is None or tone != "plain":
            return tone
        # The rows show the routine. With many tasks, lines about it would bury what matters.
        result = isinstance(event, events.TurnFinished | events.Checked)
        return tone if result and self._list is None else None

    def _line(self, tone: str, task_id: str, row: Row, text: str, hint: str = "") -> None:
        row.printed_at = time.monotonic()
        figures, text = row.figures(row.printed_at), one_line(text, 600)
        if self.view is None:
            say(f"{task_id} {figures}  {text}", err=True)
        else:
            if self._list and tone == "good":
                text = f"{row.title}: {text}"
            self.view.line(tone, task_id, figures, text, hint)

    def _say_overall(self) -> None:
        now = time.monotonic()
        if self.view or now - max(self._overall_said_at, self.started) < PLAIN_ACTIVITY_SECONDS:
            return
        self._overall_said_at = now
        if overall := self.overall():
            say(f"So far: {', '.join(overall.phrases())}.", err=True)
            emit("Progress", **msgspec.structs.asdict(overall.outlook), cost_usd=self.spent_usd)


def _tone_of(task: Task, event: AnyEvent, step: Step | None) -> str:
    match event:
        case events.Landed():
            return "good"
        case events.Halted(status=status):
            return {"blocked": "waiting", "failed": "bad"}.get(status, "warning")
        case events.TurnFinished(reply=reply):
            review = task.reviews.get("plan" if task.stage in ("plan", "implement") else "code")
            downgraded = step == "independent_review" and review and review.downgrade
            amiss = reply.error or reply.denials or event.problem or event.put_back
            return "warning" if amiss or downgraded else "plain"
        case events.Checked(outcome=outcome):
            return "plain" if outcome == "passed" else "warning"
        case events.BaseChecked(runs=runs):
            green = all(run.outcome in ("passed", "no_tests") for run in runs)
            return "plain" if green else "warning"
        case events.Rebased(conflict=conflict):
            return "warning" if conflict else "plain"
        case events.Noted() if task.halt and not task.landed:
            return "plain"
        case events.Prepared() | events.TurnStarted() | events.GateOpened() | events.BaseMoved():
            return "plain"
    return "warning"


def _emit_event(task: Task, event: AnyEvent, text: str | None) -> None:
    emit(
        type(event).__name__,
        task=task.id,
        stage=task.stage,
        cost_usd=round(task.usage.cost_usd, 6),
        text=text,
        data=event,
    )


def _roughly(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 60:
        return "under a minute"
    return f"about {minutes} min" if minutes < 90 else f"about {minutes / 60:.1f} h"
