"""Lays the dependency graph out from left to right: a task stands right of all that it needs."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import chain, count

from msgspec import Struct

from prizm.backlog.graph import groups
from prizm.web.tasks import Overview

MAX_NODES = 150
NODE_WIDTH, NODE_HEIGHT = 216, 52
COLUMN, ROW = 272, 72
MARGIN = 12


class Drawing(Struct):
    corners: dict[str, tuple[int, int]]
    paths: list[str]
    width: int
    height: int
    # Tasks with dependencies or dependents that there was no room for.
    left_out: int


def draw(overview: Overview, around: str | None) -> Drawing:
    needs, needed_by = overview.dependencies, overview.dependents
    linked = [
        it.id for it in chain(*overview.groups.values()) if needs.get(it.id) or it.id in needed_by
    ]
    cells: dict[str, tuple[int, int]] = {}
    for part in _parts(overview, [around] if around in linked else linked):
        top = max((row + 1 for _, row in cells.values()), default=0)
        edges = {name: [it for it in needs.get(name, ()) if it in part] for name in sorted(part)}
        cells |= {name: (column, top + row) for name, (column, row) in _place(edges).items()}
    corners = {name: (MARGIN + x * COLUMN, MARGIN + y * ROW) for name, (x, y) in cells.items()}
    return Drawing(
        corners,
        [
            _path(corners[other], corners[name])
            for name in corners
            for other in needs.get(name, ())
            if other in corners
        ],
        max((x for x, _ in corners.values()), default=0) + NODE_WIDTH + MARGIN,
        max((y for _, y in corners.values()), default=0) + NODE_HEIGHT + MARGIN,
        len(linked) - len(corners),
    )


def _parts(overview: Overview, starts: Iterable[str | None]) -> list[set[str]]:
    """The connected parts, each from its start outwards for as long as there is room."""
    seen: set[str] = set()
    parts = []
    for start in filter(None, starts):
        part, queue = set(), deque([start])
        while queue and len(seen) < MAX_NODES:
            if (name := queue.popleft()) not in seen:
                seen.add(name)
                part.add(name)
                queue += [*overview.dependencies.get(name, ()), *overview.dependents.get(name, ())]
        if part:
            parts.append(part)
    return parts


def _place(edges: dict[str, list[str]]) -> dict[str, tuple[int, int]]:
    """Each task's column and row. A list with a cycle cannot run, but is still drawn."""
    cells: dict[str, tuple[int, int]] = {}
    taken: defaultdict[int, set[int]] = defaultdict(set)
    for name in chain.from_iterable(groups(edges)):
        before = [cells[other] for other in edges[name] if other in cells]
        column = max((x + 1 for x, _ in before), default=0)
        wanted = min((y for x, y in before if x == column - 1), default=0)
        row = next(row for row in count(wanted) if row not in taken[column])
        taken[column].add(row)
        cells[name] = column, row
    return cells


def _path(source: tuple[int, int], target: tuple[int, int]) -> str:
    x, y = source[0] + NODE_WIDTH, source[1] + NODE_HEIGHT // 2
    end_x, end_y = target[0], target[1] + NODE_HEIGHT // 2
    gap = COLUMN - NODE_WIDTH
    path = f"M{x} {y}"
    if end_x - x != gap:
        # Between two rows, so that it does not seem to end at a task on the way.
        lane = end_y + (ROW // 2 if y > end_y else -ROW // 2)
        path += f"{_bend(x, y, x + gap, lane)}H{end_x - gap}"
        x, y = end_x - gap, lane
    return path + _bend(x, y, end_x, end_y)


def _bend(x: int, y: int, end_x: int, end_y: int) -> str:
    middle = (x + end_x) // 2
    return f"C{middle} {y} {middle} {end_y} {end_x} {end_y}"
