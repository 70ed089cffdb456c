"""Shows a run on stderr: a line per event, and at a terminal a live row per task under way."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from prizm.clock import clock_time, duration
from prizm.lifecycle import events
from prizm.lifecycle.events import AnyEvent
from prizm.lifecycle.replies import Step
from prizm.lifecycle.task import Task
from prizm.records.story import tell
from prizm.text import one_line, printable

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

# Without a terminal, what an agent is doing is printed at most this often.
PLAIN_ACTIVITY_SECONDS = 15


class Row(Struct):
    started: float
    stage: str = ""
    cost_usd: float = 0.0
    activity: str = ""
    step: Step | None = None
    printed_at: float = 0.0


def say(text: str, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    try:
        print(printable(text), file=stream, flush=True)
    except OSError:
        # The terminal was closed, and the run must still put everything in order.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Progress:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.lock = threading.RLock()
        self.live: Live | None = None

    @contextmanager
    def showing(self) -> Iterator[None]:
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from rich.console import Console
            from rich.live import Live

            self.live = Live(
                console=Console(stderr=True),
                get_renderable=self._table,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.live.start()
        try:
            yield
        finally:
            with self.paused():
                self.live = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self.live:
            with suppress(OSError):
                self.live.stop()
        yield
        if self.live:
            self.live.start()

    def event(self, task: Task, event: AnyEvent) -> None:
        with self.lock:
            row = self.rows.get(task.id) or Row(time.monotonic())
            row.stage, row.cost_usd = task.stage, task.usage.cost_usd
            if isinstance(event, events.TurnStarted):
                row.step, row.activity = event.step, event.step.replace("_", " ")
            elif isinstance(event, events.Started) and task.open_turn:
                row.step = task.open_turn.step
            if task.limited_until:
                row.activity = f"usage limit, waiting until {clock_time(task.limited_until)}"
            self.rows[task.id] = row
            # The run names the account once, and the live row shows each turn's start.
            unsaid = isinstance(event, events.Started) or (
                self.live and isinstance(event, events.TurnStarted | events.GateOpened)
            )
            if not unsaid and (text := tell(event, task, row.step)):
                self._line(task.id, row, text)
            if task.halt or task.cleaned_up:
                del self.rows[task.id]

    def activity(self, task: Task, text: str) -> None:
        with self.lock:
            if (row := self.rows.get(task.id)) and (line := one_line(text[:1000], 200)):
                row.activity = line
                if not self.live and time.monotonic() - row.printed_at > PLAIN_ACTIVITY_SECONDS:
                    self._line(task.id, row, f"{row.stage}: {line}")

    def notice(self, text: str) -> None:
        with self.lock:
            if self.live:
                with suppress(OSError):
                    self.live.console.print(
                        printable(text), markup=False, highlight=False, emoji=False
                    )
            else:
                say(text, err=True)

    def _line(self, task_id: str, row: Row, text: str) -> None:
        row.printed_at = time.monotonic()
        elapsed = duration(row.printed_at - row.started)
        self.notice(f"{task_id} {elapsed:>5} ${row.cost_usd:.2f}  {one_line(text, 600)}")

    def _table(self) -> "Table":
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 1), expand=True)
        for ratio in (None, None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        for task_id, row in list(self.rows.items()):
            table.add_row(
                Text(task_id, "bold"),
                f"{duration(time.monotonic() - row.started):>5}",
                f"${row.cost_usd:.2f} ",
                Text(row.stage.replace("_", " "), "cyan"),
                Text(row.activity, "dim"),
            )
        return table
