"""Makes tasks runnable again, and keeps their lists in step with their journals."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prizm.backlog import graph
from prizm.backlog.board import list_word
from prizm.backlog.document import FILE_NAMES
from prizm.backlog.lists import ListedTask, TaskList, default_path, load_list
from prizm.backlog.standing import is_record_of, source_name
from prizm.backlog.writeback import StatusChange, write_statuses
from prizm.errors import PrizmError
from prizm.lifecycle.events import Halted
from prizm.project.config import Config
from prizm.records.journal import Journal
from prizm.records.status import Status, read_status
from prizm.records.store import Store
from prizm.records.views import Views
from prizm.repo.repository import Repository
from prizm.runner.creation import recreate_task
from prizm.runner.people import require_person, require_unchanged, retire
from prizm.text import listed


def write_back(repo: Repository, status: Status) -> None:
    """For a listed task that was taken further outside a run of its list."""
    for task_list, task in _listings(repo, status.id, status):
        change = StatusChange(task.title, list_word(status.status))
        write_statuses(task_list.path, task_list.kind, {task.id: change})


def reset_task(repo: Repository, config: Config, task_id: str, seen: str | None = None) -> str:
    """Returns what became of the earlier work."""
    record, listings = _find(repo, task_id)
    if record and record.kind and seen is not None:
        require_unchanged(Journal(Store(repo).folder(record.id).journal).task, seen)
    for task_list, task in listings:
        return reset_listed(repo, config, task_list, [task])[0]
    assert record
    return _retire(repo, config, record, again=True)


def skip_task(repo: Repository, task_id: str, seen: str | None = None) -> str:
    """Keeps runs from taking a task up. Its workspace and branch stay as they are."""
    require_person(repo, "skip")
    record, listings = _find(repo, task_id)
    name = record.id if record else listings[0][1].id
    if record.status == "completed" if record else listings[0][1].status == "completed":
        raise PrizmError(f"{name} is completed.", remedy="skip only a task that is unfinished.")
    undo = f"run `prizm {'resume' if record else 'reset'} {name}` if you want it after all."
    if record:
        folder = Store(repo).folder(name)
        with folder.claimed():
            journal = Journal(folder.journal)
            require_unchanged(journal.task, seen)
            journal.append(Halted("skipped", journal.task.stage, None, "You skipped it.", undo))
            Views(repo, folder, journal).refresh()
    waiting: set[str] = set()
    for task_list, task in listings:
        change = StatusChange(task.title, "skipped")
        write_statuses(task_list.path, task_list.kind, {task.id: change})
        unfinished = [it for it in task_list.tasks if it.status != "completed"]
        waiting |= graph.dependents(unfinished, task.id)
    also = f", and with it what depends on it: {listed(sorted(waiting))}" if waiting else ""
    return f"{name} is skipped{also}. {undo[0].upper()}{undo[1:]}"


def _find(
    repo: Repository, task_id: str
) -> tuple[Status | None, list[tuple[TaskList, ListedTask]]]:
    store = Store(repo)
    known = next((name for name in store.ids() if name.casefold() == task_id.casefold()), task_id)
    record = read_status(store, known) if known in store.ids() else None
    listings = list(_listings(repo, task_id, record))
    if record and record.source and not listings:
        # The list was regenerated, and the id now means a task that has not started.
        anew = _listings(repo, task_id, None)
        if listings := [
            it for it in anew if source_name(repo.checkout, it[0].path) == record.source
        ]:
            return None, listings
    if record is None and not listings:
        raise PrizmError(f"There is no task `{task_id}`.", remedy="see `prizm status`.")
    return record, listings


def refuse_if_replaced(repo: Repository, task_id: str) -> None:
    """Its list has given the id to another task, so a reply or a resume would miss its mark."""
    record = read_status(Store(repo), Store(repo).find(task_id).path.name)
    if record and record.source and _find(repo, task_id)[0] is None:
        raise PrizmError(
            f"{record.id} was `{record.title}`, and {record.source} now has another task under it.",
            remedy=f"run `prizm {record.kind} run` for the new one, or put the old title back.",
        )


def reset_listed(
    repo: Repository, config: Config, task_list: TaskList, tasks: list[ListedTask]
) -> list[str]:
    told, changes = [], {}
    try:
        for task in tasks:
            record = read_status(Store(repo), task.id)
            # A journal that cannot be read has no kind, and a reset is the way out of that.
            if record and (is_record_of(record, task, task_list.kind) or not record.kind):
                told.append(_retire(repo, config, record, again=False))
            else:
                told.append(f"{task.id} is pending.")
            changes[task.id] = StatusChange(task.title, "pending")
    finally:
        write_statuses(task_list.path, task_list.kind, changes)
    return told


def _retire(repo: Repository, config: Config, record: Status, *, again: bool) -> str:
    folder = Store(repo).folder(record.id)
    with folder.claimed():
        host = folder.host.read_bytes() if folder.host.exists() else None
        task = retire(repo, config, folder)
        if task and again:
            recreate_task(repo, folder, task.created)
            if host:
                folder.host.write_bytes(host)
    told = f"{record.id} is pending"
    if again and task:
        command = "next" if task.created.mode == "checkout" else "resume"
        told += f"; start it with `prizm {command} {record.id}`"
    if record.commit:
        return f"{told}. Its commit {record.commit[:10]} stays where it landed."
    if record.branch and repo.tip(record.branch):
        return f"{told}. Its earlier work stays on {record.branch}."
    return f"{told}."


def _listings(
    repo: Repository, task_id: str, record: Status | None
) -> Iterator[tuple[TaskList, ListedTask]]:
    if record and record.kind and record.source is None:
        return
    for kind in FILE_NAMES:
        paths: list[Path] = [default_path(repo.checkout, kind)]
        if record and record.source and record.kind == kind:
            paths.insert(0, repo.checkout / record.source)
        for path in filter(Path.exists, dict.fromkeys(paths)):
            with suppress(PrizmError):
                task_list = load_list(path, kind)
                for task in task_list.tasks:
                    same = record is None or not record.kind or is_record_of(record, task, kind)
                    if task.id.casefold() == task_id.casefold() and same:
                        yield task_list, task
