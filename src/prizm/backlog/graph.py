"""The dependency graph. Nothing here recurses, so a chain may be as long as the list."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prizm.backlog.tasks import ListedTask
from prizm.errors import PrizmError
from prizm.text import listed, one_line

type _Edges = Mapping[str, Sequence[str]]
_FINISHED = ("completed", "skipped", "split")


def validate(tasks: Sequence[ListedTask]) -> None:
    """Raise one PrizmError that names every duplicate id, unknown dependency and cycle."""
    counts = Counter(task.id for task in tasks)
    faults = [f"{name} is the id of {count} tasks" for name, count in counts.items() if count > 1]
    needs: dict[str, list[str]] = {name: [] for name in counts}
    for task in tasks:
        for name in task.dependencies:
            if name in counts:
                needs[task.id].append(name)
            else:
                faults.append(f"{task.id} depends on {one_line(name, 80)}, which is not listed")
    for group in groups(needs):
        if len(group) > 1 or group[0] in needs[group[0]]:
            faults.append(_describe_cycle(group, needs))
    if faults:
        raise PrizmError(
            "\n- ".join(["The tasks cannot be put in order:", *faults]),
            remedy="correct these ids and dependencies in the list.",
        )


def remaining_path(tasks: Sequence[ListedTask]) -> dict[str, float]:
    """For each task, the size of the longest chain of unfinished work that starts with it.

    It is 0 for a task that is completed, skipped or split.
    """
    sizes = {task.id: task.size for task in tasks if task.status not in _FINISHED}
    waiting = _waiting_for([task for task in tasks if task.id in sizes])
    lengths = dict.fromkeys((task.id for task in tasks), 0.0)
    for group in groups({name: waiting[name] for name in sizes}):
        for name in group:
            lengths[name] = sizes[name] + max((lengths[n] for n in waiting[name]), default=0.0)
    return lengths


def dependents(tasks: Sequence[ListedTask], task_id: str) -> set[str]:
    """Every task that waits for this one, directly or through others."""
    waiting = _waiting_for(tasks)
    found: set[str] = set()
    frontier = [task_id]
    while frontier:
        new = set(waiting[frontier.pop()]) - found
        found |= new
        frontier += new
    return found - {task_id}


def _waiting_for(tasks: Sequence[ListedTask]) -> defaultdict[str, list[str]]:
    waiting = defaultdict(list)
    for task in tasks:
        for name in task.dependencies:
            waiting[name].append(task.id)
    return waiting


def groups[Node](edges: Mapping[Node, Sequence[Node]]) -> Iterator[list[Node]]:
    """Tarjan's strongly connected components: each comes after all those that it leads to."""
    position: dict[Node, int] = {}
    # The lowest position that a node reaches, kept only until its group is known.
    lowest: dict[Node, int] = {}
    ungrouped: list[Node] = []
    walk: list[tuple[Node, Iterator[Node]]] = []

    def enter(node: Node) -> None:
        position[node] = lowest[node] = len(ungrouped)
        ungrouped.append(node)
        walk.append((node, iter(edges[node])))

    for start in edges:
        if start not in position:
            enter(start)
        while walk:
            node, targets = walk[-1]
            unseen = next((target for target in targets if target not in position), None)
            if unseen is not None:
                enter(unseen)
                continue
            walk.pop()
            lowest[node] = min(lowest[other] for other in (node, *edges[node]) if other in lowest)
            if lowest[node] == position[node]:
                group = ungrouped[position[node] :]
                del ungrouped[position[node] :]
                for member in group:
                    del lowest[member]
                yield group


def _describe_cycle(group: list[str], needs: _Edges) -> str:
    """One loop to follow, and the rest of its group: listing every loop could take forever."""
    members = set(group)
    steps: dict[str, int] = {}
    node = group[0]
    while node not in steps:
        steps[node] = len(steps)
        node = next(name for name in needs[node] if name in members)
    loop = list(steps)[steps[node] :]
    shown = loop if len(loop) <= 20 else [*loop[:10], f"({len(loop) - 15} more)", *loop[-5:]]
    others = sorted(members.difference(loop))
    entangled = f", with further cycles through {listed(others, 20)}" if others else ""
    return f"a cycle: {' needs '.join([*shown, node])}{entangled}"
