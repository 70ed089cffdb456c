"""One task in the hands of one run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prizm.gates.lanes import Lane, lane
from prizm.gates.verdict import Candidate, judge
from prizm.lifecycle.events import (
    AnyEvent,
    Checked,
    Mode,
    Moved,
    Noted,
    Observed,
    Prepared,
    Snapshot,
    Started,
)
from prizm.lifecycle.task import CONVERSATION
from prizm.records.journal import Journal
from prizm.records.redaction import redact
from prizm.records.store import TaskFolder
from prizm.records.views import Views, workspace_folder
from prizm.runner.branch_workspace import BranchWorkspace
from prizm.runner.checkout_workspace import CheckoutWorkspace
from prizm.runner.run import Run
from prizm.runner.workspace import Workspace

WORKSPACES: dict[Mode, type[Workspace]] = {
    "worktree": Workspace,
    "branch": BranchWorkspace,
    "checkout": CheckoutWorkspace,
}


class Overtaken(Exception):
    """A person edited the workspace, so the action under way is no longer the next one."""


class Work:
    def __init__(self, run: Run, folder: TaskFolder, journal: Journal, lane: Lane) -> None:
        self.run = run
        self.repo = run.repo
        self.folder = folder
        self.journal = journal
        self.task = journal.task
        self.views = Views(run.repo, folder, journal)
        self.queue = run.queue(self.task.created.base_branch)
        self.started_at = time.monotonic()
        kind = WORKSPACES[self.task.created.mode]
        self.workspace = kind(run.config, self.task, folder, lane, run.should_stop, run.bookkeeping)

    @property
    def snapshot(self) -> Snapshot:
        assert self.task.snapshot
        return self.task.snapshot

    def record(self, event: AnyEvent) -> None:
        with self.journal.lock:
            stored = self.journal.append(event)
            self.views.refresh()
            self.run.observer.event(self.task, stored)

    def start(self) -> None:
        run, task = self.run, self.task
        if not run.in_conversation:
            self.record(Started(run.agent.name, run.account.description, run.policy, run.authority))
        elif task.agent != CONVERSATION or task.halt or task.observed:
            # Not after a submitted answer, where starting again would repeat the checks.
            self.record(Started(CONVERSATION, "the conversation's own account", run.policy))
        if task.worker and not task.landed:
            self.record(Moved(None, task.agent, "its own account"))

    def prepare(self) -> None:
        self.show("preparing the workspace")
        base = self.repo.require_tip(self.queue.branch)
        self.workspace.create(base)
        self.record(Prepared(self.workspace.snapshot(base)))

    def observe(self, *, with_final_reports: bool = False) -> bool:
        """Record the workspace as it is. True if a person has changed it in a way that matters."""
        task, workspace = self.task, self.workspace
        if not workspace.in_place:
            self.note(workspace.open())
        before = task.change, task.plan
        documents = workspace.documents()
        if with_final_reports:
            workspace.write_final_reports()
        self.record(
            Observed(workspace.snapshot(), documents if documents != task.documents else None)
        )
        return (task.change, task.plan) != before or task.screened is None

    def judge(self, onto: str, tree: str, tip: str, should_stop: Callable[[], bool]) -> Checked:
        candidate = Candidate(
            self.task,
            onto,
            tree,
            lambda it: self.workspace.lease(it, tip, should_stop),
            should_stop,
        )
        return judge(self.run.checks, candidate)

    def note(self, text: str | None) -> None:
        if text:
            self.record(Noted(text))

    def show(self, activity: str) -> None:
        self.run.observer.activity(self.task, redact(activity))


@contextmanager
def working(run: Run, folder: TaskFolder, journal: Journal) -> Iterator[Work]:
    """The caller holds the task's lock."""
    with lane(run.repo, workspace_folder(run.repo, journal.task)) as own_lane:
        yield Work(run, folder, journal, own_lane)
