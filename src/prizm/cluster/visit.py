"""A task's stay with a worker: the ordinary driver, until the next action is the queue's."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from prizm.agents.leftovers import remove_leftovers
from prizm.cluster.parcels import Courier, Parcel, passes_of
from prizm.errors import Stopped
from prizm.files import write_atomically
from prizm.gates.lanes import Lane, lane
from prizm.lifecycle.events import AnyEvent, Moved, TurnFinished, TurnStarted
from prizm.lifecycle.rules import Action
from prizm.lifecycle.task import Task
from prizm.processes import jobs
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.records.views import workspace_folder
from prizm.repo import trees
from prizm.repo.git import run_git
from prizm.repo.repository import Repository
from prizm.runner.driver import WITHOUT_AGENT_SLOT, Driver
from prizm.runner.local_docs import LocalDocs
from prizm.runner.run import Run
from prizm.runner.turns import reviewer_folder
from prizm.runner.work import Work
from prizm.runner.workspace import Workspace


class VisitRun(Run):
    """A run's share of a worker, with a stop of its own. The coordinator allows each turn."""

    def __init__(
        self,
        shared: Run,
        machine: Run,
        is_called_off: Callable[[], bool],
        may_start: Callable[[], bool],
    ) -> None:
        vars(self).update(vars(shared))
        # A usage limit holds for the machine's account, whichever run met it.
        self.machine = machine
        self.is_called_off = is_called_off
        self.may_start = may_start

    def should_stop(self) -> bool:
        return self.is_called_off()

    def pause_until(self, timestamp: float) -> None:
        self.machine.pause_until(timestamp)

    def wait_until_a_turn_may_start(self) -> None:
        while not (self.stop or self.should_stop()) and self.may_start():
            until = min(self.machine.paused_until, time.time() + 30)
            if time.time() >= until:
                return
            while time.time() < until and not self.should_stop():
                time.sleep(0.05)
        raise Stopped


class CarriedDocs(LocalDocs):
    """The coordinator's untracked docs, in place of this clone's."""

    docs: list[tuple[str, str]] | None = None

    def on_loan(self, base: str) -> dict[str, bytes] | None:
        return None if self.docs is None else {name: text.encode() for name, text in self.docs}


class VisitWorkspace(Workspace):
    def open(self) -> str | None:
        is_new_here = not self.folder.exists()
        note = super().open()
        return None if is_new_here else note

    def write_artifacts(self, *, documents: bool) -> None:
        # The coordinator adds the reports. Here they would pass for the next turn's edits.
        if self.documents() != self.task.documents:
            super().write_artifacts(documents=documents)

    def leave(self) -> str | None:
        return None


def open_journal(folder: TaskFolder) -> Journal:
    journal = Journal(folder.journal)
    # In memory only. Under its real name, the branch could be one of this clone's owner.
    created = journal.task.created
    journal.task.created = replace(created, branch=f"prizm-worker/{folder.path.name}")
    return journal


def end_open_turn(repo: Repository, folder: TaskFolder, task: Task) -> None:
    if task.open_turn:
        turn = folder.turn(task.open_turn.number)
        jobs.adopt(turn, should_stop=lambda: True)
        remove_leftovers(workspace_folder(repo, task), turn)


def unpack(repo: Repository, folder: TaskFolder, events: list[AnyEvent]) -> Journal:
    """Replaces the journal of an earlier stay, and ends a turn of it that nobody wants now."""
    earlier = Journal(folder.journal).task if folder.journal.exists() else None
    write_atomically(folder.journal, msgspec.json.Encoder().encode_lines(events))
    journal = open_journal(folder)
    if earlier and earlier.open_turn != journal.task.open_turn:
        end_open_turn(repo, folder, earlier)
    for turn in folder.turn(0).parent.glob("*"):
        if int(turn.name) > journal.task.launches:
            shutil.rmtree(turn)
    return journal


def clear_away(machine: Run, folder: TaskFolder) -> None:
    """The journal and the transcripts stay."""
    if not folder.journal.exists():
        return
    repo, task = machine.repo, open_journal(folder).task
    end_open_turn(repo, folder, task)
    with lane(repo, workspace_folder(repo, task)) as own_lane:
        workspace = Workspace(machine.config, task, folder, own_lane, lambda: False, [])
        workspace.remove()
        workspace.delete_branch()
    for each in (workspace.scratch, reviewer_folder(repo, task)):
        shutil.rmtree(each, ignore_errors=True)


class VisitWork(Work):
    def __init__(
        self,
        run: Run,
        folder: TaskFolder,
        journal: Journal,
        lane: Lane,
        worker: str,
        parcel: Parcel,
        courier: Courier,
        tell: Callable[[], None],
    ) -> None:
        super().__init__(run, folder, journal, lane)
        self.workspace = VisitWorkspace(run.config, self.task, folder, lane, run.should_stop, [])
        docs = CarriedDocs(self.repo, self.workspace.folder, self.workspace.scratch)
        self.workspace.local_docs, docs.docs = docs, parcel.contents.docs
        self.worker = worker
        self.parcel = parcel
        self.courier = courier
        self.tell = tell
        self._saved_seq = self.task.seq
        self._doc_edits = parcel.contents.doc_edits

    def start(self) -> None:
        run, task = self.run, self.task
        has_it_all = (task.worker, task.agent) == (self.worker, run.agent.name)
        if task.open_turn:
            turn = self.folder.turn(task.open_turn.number)
            has_it_all = has_it_all and turn.exists() and self.workspace.is_entered()
        if not has_it_all:
            end_open_turn(self.repo, self.folder, task)
            self.record(Moved(self.worker, run.agent.name, run.account.description))
            self.save()
            self.tell()
        elif task.open_turn:
            run.observer.event(task, task.open_turn)

    def catch_up(self) -> None:
        """The workspace of an earlier stay lacks whatever happened elsewhere."""
        workspace = self.workspace
        # Outlasts the task, so that the next one need not fetch all that has landed again.
        run_git(self.repo.checkout, "update-ref", "refs/prizm/latest-base", self.snapshot.base)
        workspace.local_docs.bring(self._doc_edits)
        if workspace.is_entered() and not self.task.open_turn:
            workspace.local_docs.lend(self.snapshot.base)
            workspace.sync()

    def record(self, event: AnyEvent) -> None:
        if isinstance(event, TurnFinished):
            # Here, so that the spec and plan are the same on every machine.
            event = self.courier.censor.clean(event, self.snapshot.base)
        super().record(event)
        if isinstance(event, TurnFinished):
            if self.workspace.local_docs.in_use:
                self._doc_edits = self.workspace.local_docs.edits_to_bring()
        elif isinstance(event, TurnStarted):
            # Before the turn is paid for, so that a worker which was shut out never starts it.
            self.save()
            self.tell()

    def save(self) -> None:
        if not self.task.open_turn:
            self.courier.censor.withhold(self)
        with self.journal.lock:
            events = list(self.journal.events)
        if len(events) > self._saved_seq:
            passes = passes_of(self.run.checks, trees.code_of(self.repo, self.snapshot.base))
            contents = replace(
                self.parcel.contents, events=events, doc_edits=self._doc_edits, passes=passes
            )
            self.courier.send(replace(self.parcel, contents=contents), self.task)
            self._saved_seq = len(events)


class VisitDriver(Driver):
    work: VisitWork

    def drive(self) -> None:
        super().drive()
        self.work.save()

    def _advance(self) -> None:
        # Whether the task stops is for the coordinator to record.
        with suppress(Stopped):
            self.work.catch_up()
            super()._advance()
            self.run.slots.release(self.task.id)
            if self.base_check and not self.task.halt:
                self.base_check.wait()

    def _falls_to_another(self, action: Action) -> bool:
        return action in WITHOUT_AGENT_SLOT

    def _checks_the_base(self) -> bool:
        return self.task.stage != "retrospective"

    def _perform(self, action: Action) -> None:
        turns_before = self.task.launches, self.task.open_turn
        super()._perform(action)
        if (self.task.launches, self.task.open_turn) != turns_before:
            self.work.save()
        else:
            self.work.courier.censor.withhold(self.work)
