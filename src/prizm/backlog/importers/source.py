"""A backlog as every format is read into."""

from collections import defaultdict
from pathlib import Path

from msgspec import Struct, field

from prizm.backlog.tasks import Status
from prizm.text import listed, one_line

STANDARD_INPUT = Path("standard input")


class Item(Struct, kw_only=True, eq=False):
    """A task or subtask."""

    title: str
    # As the source spells it. Empty in a format without ids.
    id: str = ""
    status: Status = "pending"
    description: str = ""
    criteria: list[str] = []
    priority: str | None = None
    # The ids that the source says it waits for.
    needs: list[str] = []
    # Where only position gives the order: tasks of one stage wait for all earlier stages.
    stage: int | None = None
    parent: str = ""
    # It has no work but its children's.
    is_epic: bool = False
    optional: bool = False
    subtasks: list[Item] = []
    # What else the agent should know, a line for each fact.
    context: list[str] = []
    # The heading above it, which tells two tasks with the same title apart.
    section: str = ""
    # Its own file, where the source is a folder of them.
    file: Path | None = None

    @property
    def label(self) -> str:
        return one_line(self.id or f'"{self.title}"', 50)


class Notes:
    """What was not carried over as it stood: a line for each kind, with the cases."""

    def __init__(self) -> None:
        self._cases: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, remark: str, case: str) -> None:
        self._cases[remark].append(one_line(case, 120))

    def lines(self, *, in_full: bool = False) -> list[str]:
        return [
            f"{remark}: {', '.join(cases) if in_full else listed(cases)}."
            for remark, cases in self._cases.items()
        ]


class Source(Struct, kw_only=True):
    format: str
    path: Path
    items: list[Item] = []
    # What the file calls itself. One path may hold different backlogs over time.
    name: str = ""
    tag: str = ""
    # An id is never given to another task, so a new title under it is an edit.
    ids_last: bool = False
    notes: Notes = field(default_factory=Notes)


def whole_line(text: str) -> str:
    return one_line(text, len(text))


def assign_stages(keys: dict[Item, tuple[float, ...]]) -> None:
    """Tasks with equal keys run together, and lower keys first."""
    stages = {key: stage for stage, key in enumerate(sorted(set(keys.values())))}
    for item, key in keys.items():
        item.stage = stages[key]
