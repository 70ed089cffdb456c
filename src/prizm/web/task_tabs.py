"""What each tab of a task's page shows, beyond the task itself."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from prizm.agents.base import Request
from prizm.files import read_tail
from prizm.gates.verification import verify_commit
from prizm.lifecycle.events import TurnStarted
from prizm.project.config import learn_credentials
from prizm.records import transcript
from prizm.records.change import patch_of
from prizm.records.history import all_reviews, moments
from prizm.records.journal import Journal
from prizm.records.preview import commit_preview
from prizm.records.redaction import redact
from prizm.records.store import TaskFolder
from prizm.repo.repository import Repository
from prizm.runner.turns import REQUEST_FILE
from prizm.web import patches
from prizm.web.rendering import Paged, number_in

DIFF_LINES = 1500
type Query = Mapping[str, str]
type Values = dict[str, Any]


def _summary(repo: Repository, journal: Journal, query: Query) -> Values:
    return {"moments": list(moments(journal.events))}


def _nothing_more(repo: Repository, journal: Journal, query: Query) -> Values:
    return {}


def _diff(repo: Repository, journal: Journal, query: Query) -> Values:
    patch = _patch(repo, journal)
    return {"files": patch.files, "lines": Paged(patch.lines, DIFF_LINES, query.get("page"))}


@lru_cache(maxsize=2)
def _patch(repo: Repository, journal: Journal) -> patches.Patch:
    return patches.parse(patch_of(repo, journal.task, "--patch"))


def _reviews(repo: Repository, journal: Journal, query: Query) -> Values:
    return {"reviews": all_reviews(journal.events)}


@lru_cache(maxsize=64)
def preview(repo: Repository, journal: Journal) -> str:
    """Empty until the task has come as far as its commit."""
    task = journal.task
    return commit_preview(repo, task) if task.stage == "commit" and task.implementation else ""


def _receipt(repo: Repository, journal: Journal, query: Query) -> Values:
    task = journal.task
    landed = task.landed and task.committed
    return {"verified": verify_commit(repo, landed.commit) if landed else None}


def _transcript(repo: Repository, journal: Journal, query: Query) -> Values:
    turns = {it.number: it for it in journal.events if isinstance(it, TurnStarted)}
    turn = turns.get(number_in(query.get("turn")) or 0) or turns.get(journal.task.launches)
    if turn is None:
        return {"turn": None}
    learn_credentials(repo.checkout)
    folder = TaskFolder(journal.path.parent).turn(turn.number)
    count = transcript.page_count(folder / "stdout")
    # The end is where an agent is now, or what it concluded.
    pages = Paged(range(count), 1, query.get("page"), first=count)
    prompt = errors = ""
    with suppress(FileNotFoundError):
        prompt = msgspec.json.decode((folder / REQUEST_FILE).read_bytes(), type=Request).prompt
        errors = read_tail(folder / "stderr", transcript.PAGE_BYTES)
    return {
        "turns": turns.values(),
        "turn": turn,
        "pages": pages,
        "prompt": redact(prompt),
        "entries": transcript.entries(transcript.read_page(folder / "stdout", pages.number)),
        "errors": redact(errors),
    }


TABS: dict[str, Callable[[Repository, Journal, Query], Values]] = {
    "summary": _summary,
    "plan": _nothing_more,
    "diff": _diff,
    "reviews": _reviews,
    "tests": _nothing_more,
    "receipt": _receipt,
    "transcript": _transcript,
}
