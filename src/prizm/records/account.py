"""The account of one or more runs: what needs a person, what landed, and what it cost.

The runs' records say what each did and spent. Whether a task still waits is read from its journal,
so an old account never asks for something that has been dealt with.
"""

import re
import time
from collections.abc import Sequence
from copy import copy

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.lifecycle.task import Task
from prizm.records.journal import Journal
from prizm.records.runs import Landing, Publication, RunRecord, RunTask
from prizm.records.status import Status, id_order, read_status
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.text import counted, listed, one_line

ENDINGS = {"running": "The run is still going.", "killed": "The run was killed before its end."}


class Entry(Struct, kw_only=True):
    id: str
    title: str
    # As in `prizm status`, or `landed` in these runs, or `reset` since.
    status: str
    cost_usd: float = 0.0
    # Why it stopped, or what it changed.
    text: str = ""
    # `text` without any program's output, for what leaves the machine.
    gist: str = ""
    next: str = ""
    commit: str = ""
    checks: str = ""
    caveats: list[str] = []


class Account(Struct):
    project: str
    # Oldest first.
    runs: Sequence[RunRecord]
    shares: list[RunTask]
    needs_person: list[Entry] = []
    landed: list[Entry] = []
    others: list[Entry] = []

    @property
    def name(self) -> str:
        numbers = listed([str(run.number) for run in self.runs])
        return f"Run{'s' * (len(self.runs) > 1)} {numbers}"

    @property
    def headline(self) -> str:
        waiting = len(self.needs_person)
        parts = [f"{len(self.landed)} landed"]
        if waiting:
            parts.append(f"{waiting} need{'s' * (waiting == 1)} you")
        if self.unfinished:
            parts.append(f"{self.unfinished} unfinished")
        return ", ".join(parts)

    @property
    def unfinished(self) -> int:
        return sum(entry.status != "completed" for entry in self.others)

    @property
    def cost(self) -> str:
        return spending(self.shares)

    @property
    def effort(self) -> str:
        turns = counted(sum(share.turns for share in self.shares), "turn")
        tokens = sum(share.tokens for share in self.shares)
        return f"{turns}, {tokens:,} tokens" if tokens else turns

    @property
    def when(self) -> str:
        start = time.strftime("%a %d %b %Y, %H:%M %Z", time.localtime(self.runs[0].started_at))
        if not all(run.ended_at for run in self.runs):
            return start
        minutes = sum((run.ended_at or 0) - run.started_at for run in self.runs) / 60
        took = f"{minutes:.0f} min" if minutes < 90 else f"{minutes / 60:.1f} h"
        return f"{start}, for {took if minutes >= 1 else 'under a minute'}"

    @property
    def bases(self) -> list[str]:
        return sorted({share.base for share in self.shares} or {run.base for run in self.runs})

    @property
    def ending(self) -> str:
        """Why the last run did not get to the end of its work, if it did not."""
        return ENDINGS.get(self.runs[-1].stopped_reason, self.runs[-1].cause)

    @property
    def publications(self) -> list[Publication]:
        return list({key: it for run in self.runs for key, it in run.publications.items()}.values())


def account_of(repo: Repository, runs: Sequence[RunRecord], base: str | None = None) -> Account:
    """With `base`, only of the tasks for that branch."""
    store, runs = Store(repo), sorted(runs, key=lambda run: run.number)
    shares: dict[str, RunTask] = {}
    for share in (it for run in runs for it in run.tasks if base in (None, it.base)):
        if share.uid in shares:
            shares[share.uid].add(share)
        else:
            shares[share.uid] = copy(share)
    entries = [_worked_on(store, share) for share in shares.values()]
    worked_on = {share.id for share in shares.values()}
    # A later run of a list knows better what is left of it.
    for run in {run.kind: run for run in runs if base in (None, run.base)}.values():
        entries += [_passed_over(store, it) for it in run.passed_over if it.id not in worked_on]
    account = Account(repo.checkout.name, runs, list(shares.values()))
    waiting = account.needs_person
    groups = {"landed": account.landed, "blocked": waiting, "failed": waiting}
    for entry in sorted(entries, key=lambda entry: id_order(entry.id)):
        groups.get(entry.status, account.others).append(entry)
    return account


def spending(shares: Sequence[RunTask]) -> str:
    spent = sum(share.cost_usd for share in shares)
    # Some agents give no price, and "$0.00" would say that they were free.
    return f"${spent:.2f}" if spent or not any(it.turns for it in shares) else "not reported"


def gist(cause: str) -> str:
    """Prizm's own words, without the output that they introduce, in which a secret may be."""
    if re.match(r"The agent asks: |It waits for you: |The \w+ review needs your decision: ", cause):
        return one_line(cause, 500)
    return one_line(re.split(r"(?<=\.)\s|:\s|\n", cause, maxsplit=1)[0], 200).rstrip(".") + "."


def _worked_on(store: Store, share: RunTask) -> Entry:
    entry = Entry(id=share.id, title=share.title, status="reset", cost_usd=share.cost_usd)
    if landing := share.landing:
        entry.status, entry.commit = "landed", landing.commit
        entry.text = entry.gist = landing.summary
        entry.checks, entry.caveats = landing.checks, landing.caveats
    elif _is_current(store, share) and (status := read_status(store, share.id)):
        _describe_standing(entry, status)
    else:
        entry.text = entry.gist = "It has been reset since."
    return entry


def _is_current(store: Store, share: RunTask) -> bool:
    try:
        return Journal(store.folder(share.id).journal).task.created.uid == share.uid
    except FileNotFoundError:
        return False
    except PrizmError:
        # The task's status then says what is damaged, and what to do.
        return True


def _passed_over(store: Store, then: Status) -> Entry:
    now = read_status(store, then.id)
    entry = Entry(id=then.id, title=then.title, status=then.status)
    if now and (now.title, now.kind) == (then.title, then.kind):
        # A person may have closed it in the list, which the journal does not know of.
        closed = then.status == "skipped" and then.branch is None and now.status != "completed"
        _describe_standing(entry, then if closed else now)
    elif then.branch:
        entry.status, entry.text = "reset", "It has been reset since."
        entry.gist = entry.text
    else:
        _describe_standing(entry, then)
    return entry


def _describe_standing(entry: Entry, status: Status) -> None:
    usual = {
        "completed": "It has landed since.",
        "running": f"It is at the {status.stage} stage.",
        "pending": "It was not started.",
    }
    entry.status, entry.commit, entry.next = status.status, status.commit or "", status.next or ""
    entry.text = status.reason or usual.get(status.status, "")
    entry.gist = entry.text and gist(entry.text)


def landing_of(task: Task) -> Landing:
    assert task.committed
    checked, caveats = task.checks[-1], []
    summary = one_line(task.implementation.summary, 300) if task.implementation else ""
    checks = "; ".join(run.counts for run in checked.runs if run.counts) or "passed"
    if checked.outcome == "no_tests":
        checks = "none ran"
        caveats.append("No tests ran")
    if not task.review("code").independently_checked:
        caveats.append("No independent review")
    if task.test_changes:
        caveats.append(f"Changed existing tests: {listed(list(task.test_changes), 3)}")
    if flaky := [name for run in checked.runs for name in run.flaky]:
        caveats.append(f"Flaky: {listed(flaky, 3)}")
    return Landing(task.committed.commit, summary, checks, caveats)
