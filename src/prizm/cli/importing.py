"""`prizm import` and `prizm add`."""

import gc
import os
import shlex
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from prizm.backlog.appending import Entry, append_tasks
from prizm.backlog.document import FILE_NAMES
from prizm.backlog.lists import ListedTask, default_path
from prizm.backlog.selection import select
from prizm.backlog.tasks import PRIORITIES
from prizm.cli.progress import say
from prizm.lifecycle.replies import Kind
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.text import counted, listed, one_line, printable
lazy from prizm.backlog.importers.importing import Outcome, import_source
lazy from prizm.backlog.importers.reading import read_source
lazy from prizm.runner.creation import MAX_REQUIREMENT_BYTES, title_of
lazy from prizm.runner.people import require_person

_STATUS_WORDS = {"completed": "done", "pending": "to do", "skipped": "skipped", "split": "split"}

list_option = click.option(
    "--list",
    "list_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The list to add to, if not the usual one.",
)


@click.command("import")
@click.argument("path", type=click.Path(allow_dash=True, readable=False))
@click.option("--tag", help="Which of Task Master's lists.  [default: master]")
@list_option
@click.option("--dry-run", is_flag=True, help="Show what would be added, and write nothing.")
def import_(path: str, tag: str | None, list_path: Path | None, dry_run: bool) -> None:
    """Add another tool's tasks to the feature list.

    PATH is a file, a folder, or - for standard input. It may hold tasks of Task Master, Ralph,
    ralphy, beads, Spec Kit, Kiro or Backlog.md, a Markdown checklist, or the output of
    `gh issue list --json`. Importing it again adds only what is new.
    """
    # Collecting would scan every task again and again, and the process is about to end.
    gc.disable()
    repo = _repository("import")
    source = read_source(sys.stdin.buffer if path == "-" else Path(path), tag)
    target = list_path or default_path(repo.checkout, "feature")
    outcome = import_source(
        source, target, repo.checkout, taken_ids=Store(repo).ids(), dry_run=dry_run
    )
    found = f"{source.format}, {os.path.relpath(source.path)}: "
    found += _tally([item.status for item in source.items], "task")
    if subtasks := [it.status for item in source.items for it in item.subtasks]:
        found += f", {_tally(subtasks, 'subtask')}"
    lines = [f"{found}.", *_account(outcome, os.path.relpath(target), dry_run)]
    if not dry_run and any(entry["status"] == "pending" for entry in outcome.added):
        words = ["prizm", "feature", "run", *([str(list_path)] if list_path else []), "--dry-run"]
        lines += ["", f"Next: `{shlex.join(words)}` shows the order."]
    say("\n".join(lines))


@click.command()
@click.argument("requirement")
@click.option(
    "--kind",
    type=click.Choice(FILE_NAMES, case_sensitive=False),
    default="feature",
    show_default=True,
)
@click.option("--priority", type=click.Choice(PRIORITIES, case_sensitive=False))
@click.option("--after", multiple=True, metavar="ID", help="Wait for this task. May be repeated.")
@list_option
def add(
    requirement: str,
    kind: Kind,
    priority: str | None,
    after: tuple[str, ...],
    list_path: Path | None,
) -> None:
    """Add one task to a list. A run that is working through the list picks it up.

    With - as REQUIREMENT, it is read from standard input.
    """
    repo = _repository("add")
    if requirement == "-":
        requirement = sys.stdin.buffer.read(MAX_REQUIREMENT_BYTES + 1).decode(
            "utf-8-sig", "replace"
        )
    title = title_of(requirement.encode(errors="replace").decode())

    def entries(tasks: list[ListedTask]) -> list[Entry]:
        chosen = select(tasks, ",".join(after)) if after else set()
        entry = {
            "title": title,
            "description": printable(requirement).strip(),
            "priority": priority,
            "dependencies": [task.id for task in tasks if task.id in chosen],
        }
        return [entry]

    path = list_path or default_path(repo.checkout, kind)
    (added,) = append_tasks(
        path, kind, entries, project_name=repo.checkout.name, taken_ids=Store(repo).ids()
    )
    say(f"Added {added['id']} to {os.path.relpath(path)}: {title}")


def _repository(action: str) -> Repository:
    repo = Repository.find()
    # A list run commits whatever is listed, so an agent that added tasks would authorise itself.
    require_person(repo, action)
    return repo


def _tally(statuses: Sequence[str], noun: str) -> str:
    counts = Counter(statuses)
    parts = [f"{counts[it]} {word}" for it, word in _STATUS_WORDS.items() if counts[it]]
    return counted(len(statuses), noun) + (f" ({', '.join(parts)})" if parts else "")


def _account(outcome: Outcome, target: str, dry_run: bool) -> list[str]:
    added = outcome.added
    lines = []
    if outcome.written or outcome.written_in_subtasks:
        within = outcome.written_in_subtasks
        between = f", and {within} between subtasks" if within else ""
        lines.append(f"Dependencies in the source: {outcome.written}{between}.")
    if outcome.already_listed:
        lines.append(f"Already listed: {counted(outcome.already_listed, 'task')}.")
    if outcome.finished:
        verb = "would be marked" if dry_run else "so marked"
        lines.append(f"Done since the last import, {verb} completed: {listed(outcome.finished)}.")
    if not added:
        lines.append("Nothing to add.")
    elif dry_run:
        lines += [f"Would add {counted(len(added), 'task')} to {target}:", *map(_row, added)]
    else:
        span = " to ".join(dict.fromkeys((added[0]["id"], added[-1]["id"])))
        lines.append(f"Added {counted(len(added), 'task')} to {target}: {span}.")
    if outcome.notes:
        lines += ["", "Not carried over as it stood:", *(f"- {note}" for note in outcome.notes)]
    return lines


def _row(entry: Entry) -> str:
    after = f"  (after {listed(entry['dependencies'])})" if entry["dependencies"] else ""
    return f"  {entry['id']}  {entry['status']:9}  {one_line(entry['title'], 60)}{after}"
