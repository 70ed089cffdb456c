"""One task in the hands of one run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prizm.gates.lanes import Lane, lane
from prizm.lifecycle.events import AnyEvent, Mode, Noted, Observed, Snapshot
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
