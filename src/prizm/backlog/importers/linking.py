"""Turns the dependencies and parents that a source writes into edges between whole tasks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from prizm.backlog import graph
from prizm.backlog.importers.source import Item, Notes, Source
from prizm.backlog.tasks import ListedTask
from prizm.errors import PrizmError

MAX_EDGES = 1_000_000

type Edges = dict[Item, list[Item]]


class Links:
    """`needs` has no cycle. It covers tasks, and `siblings` the subtasks within one task."""

    def __init__(self, source: Source, gone: Mapping[str, ListedTask], notes: Notes) -> None:
        self.needs: Edges = {item: [] for item in source.items}
        self.siblings: Edges = defaultdict(list)
        # Ids of listed tasks that the source no longer holds.
        self.listed_needs: dict[Item, list[str]] = defaultdict(list)
        self.parents: dict[Item, Item] = {}
        self._source, self._notes = source, notes
        self._by_id: dict[str, list[Item]] = defaultdict(list)
        self._owners = {it: task for task in source.items for it in (task, *subtasks_of(task))}
        # Edges that follow from subtasks and parents. One that would close a cycle is given up.
        self._derived: list[tuple[Item, Item]] = []
        for item in self._owners:
            if item.id:
                self._by_id[item.id.lower()].append(item)
        for items in self._by_id.values():
            if len(items) > 1:
                notes.add("Ids that several tasks have (each is imported)", items[0].label)
        self._find_parents()
        for item in self._owners:
            self._link(item, gone)
        self._refuse_cycles()
        self.written = sum(map(len, self.needs.values())) + sum(
            map(len, self.listed_needs.values())
        )
        self.epics = {it for it in self.parents.values() if it.is_epic and it.status == "pending"}
        self._link_families()
        self._add_derived()

    def _find_parents(self) -> None:
        for item in self.needs:
            if found := self._by_id.get(item.parent.lower()):
                parent = self._owners[found[0]]
                if item not in (parent, *self._ancestors(parent)):
                    self.parents[item] = parent
                    continue
            if item.parent:
                self._notes.add("Parents that were left out", f"{item.parent} of {item.label}")

    def _ancestors(self, item: Item) -> Iterator[Item]:
        while item in self.parents:
            yield (item := self.parents[item])

    def _link(self, item: Item, gone: Mapping[str, ListedTask]) -> None:
        task = self._owners[item]
        for name in {name.lower(): name for name in item.needs}.values():
            case = f"{item.label} on {name}"
            targets = self._by_id.get(name.lower(), [])
            if not targets and name.lower() in gone:
                self.listed_needs[task].append(gone[name.lower()].id)
            elif not targets:
                self._notes.add("Dependencies on tasks that the source lacks were left out", case)
            for target in targets:
                owner = self._owners[target]
                if owner is task and task not in (item, target) and item is not target:
                    self.siblings[item].append(target)
                elif owner is task or owner in self._ancestors(task):
                    self._notes.add("Dependencies on itself or its parent were left out", case)
                elif item is task and target is owner:
                    self.needs[task].append(owner)
                else:
                    self._derived.append((task, owner))
            self._check_size()

    def _refuse_cycles(self) -> None:
        names: dict[Item, str] = {}
        for position, item in enumerate(self.needs, 1):
            is_unique = len(self._by_id.get(item.id.lower(), ())) == 1
            names[item] = item.id if is_unique else f"{item.label} (task {position})"
        tasks = [
            ListedTask(id=names[item], title="", dependencies=tuple(names[it] for it in needs))
            for item, needs in self.needs.items()
        ]
        try:
            graph.validate(tasks)
        except PrizmError as error:
            remedy = f"remove one of these dependencies from {self._source.path}."
            raise PrizmError(error.cause, remedy=remedy) from None

    def _link_families(self) -> None:
        """A child waits as its parent does, and what waits for an epic waits for its children."""
        work: Edges = defaultdict(list)
        for child in self.parents:
            for parent in self._ancestors(child) if child not in self.epics else ():
                work[parent].append(child)
        pairs, self._derived = self._derived, []
        for parent, children in work.items():
            if parent.status != "completed":
                pairs += [(it, need) for need in self.needs[parent] for it in children]
            if parent.status == "pending" and parent not in self.epics:
                pairs += [(parent, child) for child in children if child.status != "skipped"]
        for item, needs in self.needs.items():
            pairs += [(item, need) for need in needs if need in self.epics]
            needs[:] = [need for need in needs if need not in self.epics]
        for item, need in pairs:
            parts = (
                [it for it in work[need] if it.status != "skipped"]
                if need in self.epics
                else [need]
            )
            self._derived += [(item, part) for part in parts if part is not item]
            self._check_size()

    def _add_derived(self) -> None:
        positions = {item: position for position, item in enumerate(self.needs)}
        derived = list(dict.fromkeys(self._derived))
        # Within a cycle, first give up only the edges that point down the file.
        for spare_upward in (True, False):
            edges = {item: list(needs) for item, needs in self.needs.items()}
            for item, need in derived:
                edges[item].append(need)
            group_of = {it: n for n, group in enumerate(graph.groups(edges)) for it in group}
            kept = []
            for item, need in derived:
                is_spared = spare_upward and positions[need] < positions[item]
                if group_of[item] != group_of[need] or is_spared:
                    kept.append((item, need))
                else:
                    remark = "Dependencies through subtasks or parents, left out to avoid a cycle"
                    self._notes.add(remark, f"{item.label} on {need.label}")
            derived = kept
        for item, need in derived:
            self.needs[item].append(need)

    def _check_size(self) -> None:
        if len(self._derived) > MAX_EDGES:
            raise PrizmError(
                f"{self._source.path} comes to more than {MAX_EDGES:,} dependencies.",
                remedy="split its largest epics, or import it in parts.",
            )


def subtasks_of(item: Item) -> list[Item]:
    """At any depth."""
    return [it for subtask in item.subtasks for it in (subtask, *subtasks_of(subtask))]
