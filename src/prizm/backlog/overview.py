"""Every task that was started, and every task of the default lists."""

from collections.abc import Callable
from pathlib import Path

from prizm.errors import PrizmError
from prizm.lifecycle import KIT
from prizm.records.status import Status, read_statuses
from prizm.records.store import Store
from prizm.repo.repository import Repository
lazy from prizm.backlog.document import FILE_NAMES
lazy from prizm.backlog.lists import TaskList, default_path, load_list
lazy from prizm.backlog.standing import is_record_of, source_name, standings
lazy from prizm.lifecycle.replies import Kind


def all_statuses(
    repo: Repository,
    warn: Callable[[str], None],
    load: Callable[[Path, Kind], TaskList] | None = None,
) -> list[Status]:
    """`load` is for a caller that keeps the lists between calls."""
    records = {status.id: status for status in read_statuses(Store(repo))}
    folders = (repo.checkout / KIT / "plans", repo.checkout)
    if not any(any(folder.glob("*-list.json")) for folder in folders):
        return list(records.values())

    listed: list[Status] = []
    for kind in FILE_NAMES:
        if not (path := default_path(repo.checkout, kind)).exists():
            continue
        try:
            task_list = (load or load_list)(path, kind)
        except PrizmError as error:
            warn(f"This list's tasks are left out. {error}")
            continue
        listed += standings(task_list, records).values()
        source = source_name(repo.checkout, path)
        for task in task_list.tasks:
            record = records.get(task.id)
            if record and (record.source == source or is_record_of(record, task, kind)):
                del records[task.id]
    return [*records.values(), *listed]
