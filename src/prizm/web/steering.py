"""Records a person's reply as the commands do, and then sees to it that the task goes on."""

import threading
import time
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import is_locked
from prizm.lifecycle.task import CONVERSATION
from prizm.project.config import load_config
from prizm.records.journal import Journal
from prizm.records.runs import read_runs
from prizm.records.store import Store, TaskFolder
from prizm.repo.repository import Repository
from prizm.runner import people
from prizm.runner.daemons import start_daemon
from prizm.runner.resetting import reset_task, skip_task
from prizm.text import tail

POLL_SECONDS = 0.5


class Reply(Struct, frozen=True):
    task: str
    action: Literal["answer", "approve", "retry", "skip", "reset"]
    # The task's `people.situation` as the page showed it. Empty if it had not started.
    seen: str
    text: str = ""


def act(repo: Repository, reply: Reply) -> str:
    """Returns what to tell the person."""
    match reply.action:
        case "answer":
            people.answer(repo, reply.task, reply.text, reply.seen)
            return _go_on(repo, reply.task, "Sent.")
        case "approve":
            people.approve(repo, reply.task, reply.seen)
            return _go_on(repo, reply.task, "Approved.")
        case "skip":
            return skip_task(repo, reply.task, reply.seen)
        case "retry":
            folder = Store(repo).find(reply.task)
            people.require_unchanged(Journal(folder.journal).task, reply.seen)
            _resume(repo, folder)
            return f"{reply.task} is running again."
        case "reset":
            return reset_task(repo, load_config(repo.checkout), reply.task, reply.seen)


def _go_on(repo: Repository, task_id: str, done: str) -> str:
    folder = Store(repo).find(task_id)
    journal = Journal(folder.journal)
    kind = journal.task.created.brief.kind
    if journal.task.agent == CONVERSATION:
        return f"{done} Have its conversation run `prizm next {task_id}`."
    if not journal.task.attended:
        return f"{done} {task_id} is running again."
    if journal.task.created.source and is_locked(repo.records / f"{kind}.lock"):
        threading.Thread(target=_stand_by, args=(repo, folder, journal), daemon=True).start()
        return f"{done} The run takes {task_id} up when an agent is free."
    try:
        _resume(repo, folder)
    except PrizmError as error:
        cause = f"Your reply is recorded, but {error.cause}"
        raise PrizmError(cause, remedy=error.remedy) from None
    return f"{done} {task_id} is running again."


def _stand_by(repo: Repository, folder: TaskFolder, journal: Journal) -> None:
    """The list's run may be about to end, or may have been told to run other tasks only."""
    kind = journal.task.created.brief.kind
    # If this fails, the task is shown among those that need a person.
    with suppress(PrizmError, OSError):
        while folder.journal.stat().st_size == journal.size:
            if not is_locked(repo.records / f"{kind}.lock"):
                ends = (run.stopped_reason for run in read_runs(repo) if run.kind == kind)
                # Whatever stopped the run early, such as Ctrl-C or its budget, holds here too.
                if next(ends, None) in ("completed", "incomplete"):
                    _resume(repo, folder)
                return
            time.sleep(POLL_SECONDS)


def _resume(repo: Repository, folder: TaskFolder) -> None:
    """As a background run, which outlives the dashboard."""
    name = folder.path.name
    run, output = start_daemon(repo, ["resume", name], {})
    if isinstance(run, int) and run != 0:
        cause, _, remedy = tail(output, 1000).partition("\nNext: ")
        raise PrizmError(
            f"{name} could not be started: {cause.removeprefix('prizm: ')}",
            remedy=remedy or f"run `prizm resume {name}`.",
        )
