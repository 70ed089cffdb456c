"""Turns an order that a source only implies (sequence, phases, groups, waves) into dependencies."""

from collections import defaultdict
from collections.abc import Collection

from prizm.backlog import graph
from prizm.backlog.importers.linking import Edges
from prizm.backlog.importers.source import Item

# Two stages that are both wider than this meet in one task, and not in an edge for every pair.
MAX_WIDTH = 10


def implied_needs(written: Edges, unfinished: Collection[Item], listed: Edges) -> Edges:
    """The edges that make each new task wait for all unfinished tasks of earlier stages.

    Only unfinished tasks take part: a done one would let its followers start at once, and a
    skipped one would never let them. `listed` has the tasks that the list holds already, with
    the dependencies that they have there, which are not changed.
    """
    implied: Edges = {}
    # The tasks of earlier stages that nothing waits for yet.
    frontier: dict[Item, None] = {}
    for stage in _stages(written):
        members = [item for item in stage if item in unfinished]
        new = [item for item in members if item not in listed]
        if new:
            is_wide = min(len(new), len(frontier)) > MAX_WIDTH
            for item in new:
                implied[item] = [new[0]] if is_wide and item is not new[0] else list(frontier)
            frontier = {}
        for item in members:
            for need in listed.get(item, ()):
                frontier.pop(need, None)
        frontier |= dict.fromkeys(members)
    return implied


def _stages(written: Edges) -> list[list[Item]]:
    """Within a stage, each task comes after those that it depends on."""
    numbers: dict[Item, int] = {}
    stages = defaultdict(list)
    for (item,) in graph.groups(written):
        if item.stage is not None:
            # A written dependency outranks position, so it moves a task back.
            numbers[item] = max([item.stage, *(numbers[need] for need in written[item])])
            stages[numbers[item]].append(item)
    return [stages[number] for number in sorted(stages)]
