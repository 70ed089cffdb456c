"""Where tasks stand, read from the summary that is kept beside each journal."""

import os
import re

import msgspec
from msgspec import Struct

from prizm.errors import PrizmError
from prizm.files import is_locked
from prizm.records.store import Store
lazy from prizm.records.journal import Journal
lazy from prizm.records.views import status_of

SUMMARY_FILE = "summary.json"


class Status(Struct, kw_only=True, gc=False):
    """One entry of `prizm status --json`."""

    id: str
    kind: str
    title: str
    status: str
    stage: str | None = None
    result: str | None = None
    reason: str | None = None
    next: str | None = None
    # The list that the task came from, relative to the checkout.
    source: str | None = None
    branch: str | None = None
    workspace: str | None = None
    artifacts: str | None = None
    commit: str | None = None
    turns: int = 0
    cost_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    independently_checked: bool | None = None
    downgrade_reason: str | None = None
    # The machine of a cluster that has the task, or had it last.
    worker: str | None = None
    # Its worker is an agent's own conversation, so it is under way with no process of Prizm's.
    in_conversation: bool = False


class Summary(Struct, gc=False):
    """A cache, valid for as long as the journal has this size."""

    journal_size: int
    status: Status


_decoder = msgspec.json.Decoder(Summary)


def read_status(store: Store, task_id: str) -> Status | None:
    """None for a task that never started. This runs once per task, so it avoids `pathlib`."""
    folder = f"{store.tasks}/{task_id}"
    try:
        size = os.stat(f"{folder}/journal.jsonl").st_size
    except FileNotFoundError, NotADirectoryError:
        return None
    status = _cached(folder, size) or _from_journal(store, task_id)
    if status.workspace and not os.path.isdir(status.workspace):
        status.workspace = None
    if not (status.workspace and status.artifacts and os.path.isdir(status.artifacts)):
        status.artifacts = f"{folder}/artifacts"
    has_runner = status.status == "running" and not status.in_conversation
    if has_runner and not is_locked(store.folder(task_id).lock):
        status.status, status.reason = "interrupted", "The run that had this task died."
        status.next = f"run `prizm resume {task_id}`."
    return status


def read_statuses(store: Store) -> list[Status]:
    found = (read_status(store, task_id) for task_id in store.ids())
    return sorted(filter(None, found), key=lambda status: id_order(status.id))


def id_order(task_id: str) -> str:
    return _NUMBER.sub(lambda digits: digits[0].zfill(9), task_id)


_NUMBER = re.compile(r"\d+")


def _cached(folder: str, journal_size: int) -> Status | None:
    try:
        with open(f"{folder}/{SUMMARY_FILE}", "rb", buffering=0) as file:
            summary = _decoder.decode(file.read())
    except FileNotFoundError, msgspec.DecodeError:
        return None
    return summary.status if summary.journal_size == journal_size else None


def _from_journal(store: Store, task_id: str) -> Status:
    try:
        return status_of(store.repo, Journal(store.folder(task_id).journal).task)
    except PrizmError as error:
        reason, remedy = error.cause, error.remedy
        return Status(id=task_id, kind="", title="", status="failed", reason=reason, next=remedy)
