"""One task in the hands of one run."""

import time

from prizm.gates.lanes import Lane
from prizm.lifecycle.events import AnyEvent, Noted, Observed, Snapshot
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.records.views import Views
from prizm.runner.branch_workspace import BranchWorkspace
from prizm.runner.run import Run
from prizm.runner.workspace import Workspace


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
        kind = BranchWorkspace if self.task.created.mode == "branch" else Workspace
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
        self.run.observer.activity(self.task, activity)
