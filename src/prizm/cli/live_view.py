"""A run at a terminal: lines that scroll, above a row per task under way and the overall state."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from prizm.clock import duration
lazy from prizm.cli.progress import Overall, Row

# The mark and its colour. Each mark differs, so that nothing rests on colour alone.
TONES = {
    "plain": ("·", "dim"),
    "good": ("✓", "green"),
    "warning": ("!", "yellow"),
    "waiting": ("?", "yellow"),
    "bad": ("✗", "red"),
}
# Below this many columns, the title makes way for what the agent is doing.
WIDE = 90
BAR_WIDTH = 20


class _Terminal:
    """Stderr, which may be closed at any moment. On a write error rich would end the process."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


class LiveView:
    def __init__(self, rows: dict[str, Row], overall: Callable[[], Overall | None]) -> None:
        self.rows = rows
        self.overall = overall
        self.console = Console(file=cast(IO[str], _Terminal()), highlight=False)
        self.live = Live(
            console=self.console,
            get_renderable=self._picture,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def line(self, tone: str, task_id: str, figures: str, text: str, hint: str) -> None:
        mark, colour = TONES[tone]
        lead = Text.assemble((mark, colour), " ", (task_id, "bold"), (f" {figures}  ", "dim"))
        # A grid, so that a long line wraps under its own text.
        grid = Table.grid()
        grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
        grid.add_row(lead, Text(text))
        if hint:
            grid.add_row("", Text(hint, "dim"))
        self.console.print(grid)

    def notice(self, text: str) -> None:
        self.console.print(Text(text), soft_wrap=True)

    def _picture(self) -> RenderableType:
        rows, room = list(self.rows.items()), max(1, self.console.height - 5)
        parts: list[RenderableType] = [self._table(rows[:room])] if rows else []
        if len(rows) > room:
            parts.append(Text(f"  and {len(rows) - room} more", "dim"))
        if overall := self.overall():
            parts.append(Padding(self._footer(overall), (1 if rows else 0, 0, 0, 2)))
        return Group(Text(), *parts) if parts else Group()

    def _table(self, rows: list[tuple[str, Row]]) -> Table:
        wide = self.console.width >= WIDE
        table = Table.grid(expand=True)
        for ratio in (None, 2, 3) if wide else (None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        now = time.monotonic()
        for task_id, row in rows:
            lead = Text.assemble(
                ("\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ", "cyan"),
                (task_id, "bold"),
                (f" {row.figures(now)}  ", "dim"),
                (f"{row.stage.replace('_', ' '):<15}", "cyan"),
            )
            title = [Padding(Text(row.title), (0, 2, 0, 0))] if wide else []
            table.add_row(lead, *title, Text(row.activity, "dim"))
        return table

    def _footer(self, overall: Overall) -> RenderableType:
        text = Text(" · ".join([*overall.phrases(), f"{duration(overall.seconds)} so far"]))
        if self.console.width < WIDE:
            return text
        landed, total = overall.outlook.landed, overall.outlook.total
        filled = BAR_WIDTH * landed // max(1, total)
        bar = Text.assemble(("━" * filled, "green"), ("─" * (BAR_WIDTH - filled), "dim"))
        return Text.assemble(bar, "  ", text)
