"""Adds a source's tasks to the feature list."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from prizm.backlog.appending import Entry, append_tasks
from prizm.backlog.importers.linking import Edges, Links, subtasks_of
from prizm.backlog.importers.matching import FIELD, Matching
from prizm.backlog.importers.ordering import implied_needs
from prizm.backlog.importers.records import as_list, text
from prizm.backlog.importers.source import Item, Notes, Source
from prizm.backlog.tasks import ListedTask, field
from prizm.backlog.writeback import StatusChange, write_statuses
from prizm.text import one_line, printable

MAX_TITLE = 200


class Outcome(Struct, kw_only=True):
    added: list[Entry]
    already_listed: int
    # Ids of pending tasks that the source has finished since they were imported.
    finished: list[str]
    # How many dependencies the source writes, between tasks and within them.
    written: int
    written_in_subtasks: int
    notes: list[str]


def import_source(
    source: Source,
    path: Path,
    checkout: Path,
    *,
    taken_ids: Iterable[str] = (),
    dry_run: bool = False,
) -> Outcome:
    plans: list[_Plan] = []

    def entries(listed: list[ListedTask]) -> list[Entry]:
        plans.append(_Plan(source, listed, checkout))
        return plans[-1].entries()

    added = append_tasks(
        path, "feature", entries, project_name=checkout.name, taken_ids=taken_ids, dry_run=dry_run
    )
    plan = plans[-1]
    finished = plan.finished.values()
    if finished and not dry_run:
        changes = {task.id: StatusChange(task.title, "completed") for task in finished}
        write_statuses(path, "feature", changes)
    return Outcome(
        added=added,
        already_listed=len(plan.known),
        finished=[task.id for task in finished],
        written=plan.links.written,
        written_in_subtasks=sum(map(len, plan.links.siblings.values())),
        notes=source.notes.lines(in_full=dry_run) + plan.notes.lines(in_full=dry_run),
    )


class _Plan:
    def __init__(self, source: Source, listed: list[ListedTask], checkout: Path) -> None:
        self.source = source
        self.notes = Notes()
        self.matching = Matching(source, listed, checkout, self.notes)
        self.known = self.matching.known
        self.links = Links(source, self.matching.gone, self.notes)
        self.finished = {
            item: task
            for item, task in self.known.items()
            if item.status == "completed"
            and task.status in ("pending", "auto_skipped")
            # Otherwise a person has reopened it in the list.
            and self.matching.marks_then[item].status != "completed"
        }
        everything = [it for task in source.items for it in (task, *subtasks_of(task))]
        # No list can have an id with a space, so these never stand for a listed task.
        self.ids = {item: f"new {number}" for number, item in enumerate(everything)}
        self.ids |= {item: task.id for item, task in self.known.items()}

    def entries(self) -> list[Entry]:
        unfinished = set(filter(self._is_unfinished, self.source.items))
        items = {task.id: item for item, task in self.known.items()}
        listed: Edges = {
            item: [items[name] for name in task.dependencies if name in items]
            for item, task in self.known.items()
        }
        implied = implied_needs(self.links.needs, unfinished, listed)
        self._note_what_listed_tasks_miss(unfinished)
        return [
            self._entry(item, [*self.links.needs[item], *implied.get(item, ())])
            for item in self.source.items
            if item not in self.known
        ]

    def _is_unfinished(self, item: Item) -> bool:
        if task := self.known.get(item):
            return (
                task.status not in ("completed", "skipped", "split") and item not in self.finished
            )
        return item.status == "pending"

    def _is_reopened(self, item: Item, task: ListedTask) -> bool:
        # What Prizm completes stays open in the source, and has notes.
        is_as_imported = task.status == self.matching.marks_then[item].status != "pending"
        return item.status == "pending" and is_as_imported and not field(task, "completion_notes")

    def _entry(self, item: Item, needs: list[Item]) -> Entry:
        self._note_what_will_not_run(item, needs)
        alias = f", where it is {item.id}" if item.id else ""
        context = [f"Imported from {self.matching.place(item)}{alias}."]
        if parent := self.links.parents.get(item):
            context.append(f"Part of {parent.title}. {one_line(parent.description)}".strip())
        dependencies = [*(self.ids[need] for need in needs), *self.links.listed_needs.get(item, ())]
        title = one_line(item.title, MAX_TITLE)
        description = (
            item.description if title == item.title else f"{item.title}\n\n{item.description}"
        )
        return {
            "id": self.ids[item],
            "title": title,
            "description": printable(description).strip(),
            "priority": item.priority,
            "dependencies": list(dict.fromkeys(dependencies)),
            "acceptance_criteria": [printable(criterion) for criterion in item.criteria],
            "status": "split" if item in self.links.epics else item.status,
            "sub_features": [self._sub_feature(subtask) for subtask in subtasks_of(item)],
            "user_context": [printable(line) for line in context + item.context],
            FIELD: self.matching.record(item),
        }

    def _sub_feature(self, item: Item) -> Entry:
        more = {
            "source_id": item.id,
            "optional": item.optional,
            "dependencies": [self.ids[sibling] for sibling in self.links.siblings.get(item, ())],
            "acceptance_criteria": [printable(criterion) for criterion in item.criteria],
        }
        return {
            "id": self.ids[item],
            "title": item.title,
            "description": printable("\n\n".join([item.description or item.title, *item.context])),
            "status": item.status,
            **{key: value for key, value in more.items() if value},
        }

    def _note_what_will_not_run(self, item: Item, needs: list[Item]) -> None:
        note = self.notes.add
        if item in self.links.epics:
            note("Epics are listed as split, and their children do the work", item.label)
        elif item.status == "skipped":
            note("Deferred, cancelled or blocked in the source, so listed as skipped", item.label)
        elif item.status == "completed":
            for subtask in subtasks_of(item):
                if subtask.status == "pending":
                    kind = "Optional" if subtask.optional else "Open"
                    note(
                        f"{kind} subtasks of done tasks are listed, but will not run", subtask.label
                    )
        elif any(need.status == "skipped" for need in needs):
            note("These depend on a skipped task, and will wait for it", item.label)

    def _note_what_listed_tasks_miss(self, unfinished: set[Item]) -> None:
        new = unfinished.difference(self.known)
        first = min((item.stage for item in new if item.stage is not None), default=None)
        for item, task in self.known.items():
            parts = [it for it in as_list(field(task, "sub_features")) if isinstance(it, dict)]
            titles = {text(part.get("title")).casefold() for part in parts}
            for subtask in subtasks_of(item):
                if subtask.title.casefold() not in titles:
                    remark = "New subtasks of listed tasks were left out; use `prizm add` for"
                    self.notes.add(remark, f"{subtask.label} of {task.id}")
            if self._is_reopened(item, task):
                remark = (
                    "Open again in the source, and left as listed; use `prizm feature reset` for"
                )
                self.notes.add(remark, task.id)
            if item not in unfinished:
                continue
            if item.status == "skipped":
                self.notes.add(
                    "Now deferred or cancelled in the source, and left as listed", task.id
                )
            is_behind = first is not None and item.stage is not None and item.stage > first
            needs = (self.ids[need] for need in self.links.needs[item] if need in unfinished)
            if is_behind or not set(task.dependencies).issuperset(needs):
                remark = "Listed tasks keep their dependencies, though the source now gives more to"
                self.notes.add(remark, task.id)
