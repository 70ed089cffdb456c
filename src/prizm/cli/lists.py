"""`prizm feature`, `prizm bugfix` and `prizm refactor`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from prizm.backlog import graph
from prizm.backlog.document import ARRAYS
from prizm.backlog.lists import TaskList, default_path, load_list
from prizm.backlog.selection import select
from prizm.backlog.standing import standings
from prizm.cli.options import events_option, json_option, onto_option, quick_option
from prizm.cli.status import show
from prizm.errors import PrizmError
from prizm.lifecycle.replies import Kind
from prizm.project.config import load_config
from prizm.records.status import Status, read_statuses
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.text import printable
lazy from prizm.cli.list_run import run_list
lazy from prizm.runner.people import require_person
lazy from prizm.runner.resetting import reset_listed

MAX_JOBS = 64

targets_argument = click.argument("targets", nargs=-1, metavar="[IDS] [LIST]")


def _group(kind: Kind) -> click.Group:
    @click.group(kind, help=f"Work through a list of {ARRAYS[kind]}.")
    def group() -> None:
        pass

    def command(function: Callable[..., None]) -> click.Command:
        return group.command()(targets_argument(function))

    @command
    @click.option(
        "--jobs", "-j", type=click.IntRange(1, MAX_JOBS), help="Agents at once.  [default: 4]"
    )
    @click.option(
        "--only", f"--{ARRAYS[kind]}", "only", metavar="IDS", help="As F-001,F-005:F-010."
    )
    @quick_option
    @onto_option
    @events_option
    @click.option("--cluster", metavar="HOST:PORT", help="Hand the work to `prizm worker`s.")
    @click.option("--dry-run", is_flag=True, help="Show the order, and start nothing.")
    @click.option("--timeout", type=click.FloatRange(0), help="Seconds that a turn may take.")
    @click.option(
        "--mode",
        type=click.Choice(["lite", "standard", "full"], case_sensitive=False),
        envvar="PIPELINE_MODE",
        help="lite is --quick.",
    )
    @click.option("--yes", "-y", is_flag=True, expose_value=False, help="Implied for a list.")
    def run(targets: tuple[str, ...], only: str | None, **options: Any) -> None:
        """Run the list's unfinished tasks, side by side. This authorises their local commits."""
        repo, path, ids = _locate(kind, targets)
        options["quick"] |= options.pop("mode") == "lite"
        run_list(repo, kind, path, ",".join(filter(None, (only, ids))) or None, **options)

    @command
    @json_option
    def status(targets: tuple[str, ...], as_json: bool) -> None:
        """Show where the list's tasks stand."""
        repo, path, ids = _locate(kind, targets)
        task_list = load_list(path, kind)
        found = _standings(repo, task_list)
        chosen = select(task_list.tasks, ids) if ids else found
        show([each for each in found.values() if each.id in chosen], as_json=as_json)

    @command
    @click.option("--failed", is_flag=True, help="Every failed task.")
    @click.option("--clean", is_flag=True, expose_value=False, hidden=True)
    @click.option("--run", "then_run", is_flag=True, help="Then run these tasks.")
    def reset(targets: tuple[str, ...], failed: bool, then_run: bool) -> None:
        """Make tasks runnable afresh. Their earlier work stays in git."""
        repo, path, ids = _locate(kind, targets)
        if not ids and not failed:
            raise PrizmError("No task is named.", remedy="give ids, or --failed.")
        task_list = load_list(path, kind)
        chosen = select(task_list.tasks, ids) if ids else set()
        if failed:
            chosen |= {
                it.id for it in _standings(repo, task_list).values() if it.status == "failed"
            }
        _reset(repo, task_list, chosen)
        if then_run and chosen:
            run_list(repo, kind, path, ",".join(chosen))

    @command
    def unskip(targets: tuple[str, ...]) -> None:
        """Make failed and skipped tasks pending: all, or those named and their dependents."""
        repo, path, ids = _locate(kind, targets)
        task_list = load_list(path, kind)
        found = _standings(repo, task_list)
        chosen = select(task_list.tasks, ids) if ids else set(found)
        if ids:
            chosen = chosen.union(*(graph.dependents(task_list.tasks, name) for name in chosen))
        stopped = {name for name in chosen if found[name].status in ("failed", "skipped")}
        _reset(repo, task_list, {it for it in stopped if task_list.by_id[it].status != "split"})

    return group


def _locate(kind: Kind, targets: tuple[str, ...]) -> tuple[Repository, Path, str | None]:
    """PrizmKit's commands take ids and the list's path in either order."""
    repo = Repository.find()
    ids = [it for it in targets if re.fullmatch(r"[\w,:-]+\d[\w-]*", it) and not Path(it).is_file()]
    paths = [Path(it).absolute() for it in targets if it not in ids]
    if len(paths) > 1:
        raise PrizmError("More than one list is given.", remedy="give one list at a time.")
    return repo, paths[0] if paths else default_path(repo.checkout, kind), ",".join(ids) or None


def _standings(repo: Repository, task_list: TaskList) -> dict[str, Status]:
    return standings(task_list, {status.id: status for status in read_statuses(Store(repo))})


def _reset(repo: Repository, task_list: TaskList, ids: set[str]) -> None:
    require_person(repo, "reset")
    tasks = [task for task in task_list.tasks if task.id in ids]
    told = reset_listed(repo, load_config(repo.checkout), task_list, tasks)
    click.echo(printable("\n".join(told) or "No task needed it."))


feature, bugfix, refactor = _group("feature"), _group("bugfix"), _group("refactor")
