"""A task as the coordinator drives it: its turns and checks are trips, and the rest is as ever."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from prizm.cluster.parcels import (
    Contents,
    Courier,
    Entry,
    Outcome,
    Parcel,
    learn_passes,
    parcel_name,
    passes_of,
)
from prizm.cluster.remote import Superseded
from prizm.cluster.trips import Dispatcher
from prizm.errors import PrizmError, Stopped
from prizm.gates import setup
from prizm.gates.lanes import Lane
from prizm.lifecycle.events import Checked, Prepared, Snapshot, Started, TurnFinished
from prizm.lifecycle.rules import Action, Ask, Do
from prizm.lifecycle.task import CONVERSATION
from prizm.records.history import DOING
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.repo import trees
from prizm.repo.snapshots import snapshot_of
from prizm.runner.driver import Driver
from prizm.runner.run import Run
from prizm.runner.work import Overtaken, Work
from prizm.runner.workspace import NOT_SET_UP, Workspace

MOST_TRIPS_IN_VAIN = 5


class HomeWorkspace(Workspace):
    """Exists only while a commit or a person needs it. Else it would pass for a person's edit."""

    def open(self) -> str | None:
        was_put_away = not self.folder.exists()
        note = super().open()
        return None if was_put_away else note

    def sync(self) -> None:
        assert self.task.snapshot
        if self.folder.exists():
            self.open()
            super().sync()
        else:
            self.keep(self.task.snapshot)

    def keep(self, snapshot: Snapshot) -> None:
        self.snapshots.save_on_branch(snapshot.base, snapshot.tree, self.wip_message)

    def put_away(self) -> bool:
        """False if a person has edited it since it was last read."""
        if self.is_entered():
            assert self.task.snapshot
            snapshot = self.snapshot()
            if snapshot.strays:
                raise PrizmError(
                    f"{self.folder} holds a nested repository or edits in a submodule, "
                    "which cannot travel to a worker.",
                    remedy="move them out, or go on here, without --cluster.",
                )
            if (snapshot.code, self.documents()) != (self.task.snapshot.code, self.task.documents):
                return False
            if self.local_docs.in_use:
                self.local_docs.bring(self.local_docs.edits_to_bring())
            # First, so that a removal which is cut short leaves nothing that looks usable.
            (self.folder / ".git").unlink()
            self.remove()
        return True

    def ignored_files(self) -> list[str]:
        return []

    def _provide(self, tree: str) -> None:
        (self.worktree.git_dir / NOT_SET_UP).touch()
        config = replace(self.config, workspace=replace(self.config.workspace, setup=""))
        setup.provide(self.worktree, tree, config, self.lane, self.should_stop)

    def _finish_setup(self) -> None:
        pass


class HomeWork(Work):
    workspace: HomeWorkspace

    def __init__(
        self, run: Run, folder: TaskFolder, journal: Journal, lane: Lane, dispatcher: Dispatcher
    ) -> None:
        super().__init__(run, folder, journal, lane)
        self.workspace = HomeWorkspace(
            run.config, self.task, folder, lane, run.should_stop, run.bookkeeping
        )
        self.dispatcher = dispatcher
        self.courier = Courier(dispatcher.remote, parcel_name(self.task))
        self.trips_in_vain = 0
        # Reports come in on other threads.
        self._lock = threading.RLock()
        self._trip: str | None = None
        self._is_inherited = self._was_taken_up = False

    def start(self) -> None:
        run, agent = self.run, self.task.agent
        if agent in ("", CONVERSATION):
            agent = run.config.agent.name or "of a worker"
        self.record(Started(agent, "a worker's account", run.policy, run.authority))

    def prepare(self) -> None:
        base = self.repo.require_tip(self.queue.branch)
        snapshot = snapshot_of(self.repo, base, trees.tree_of(self.repo, base))
        self.workspace.keep(snapshot)
        self.record(Prepared(snapshot))

    def take_over(self) -> None:
        """From a run that was killed: lets the turn that a worker is taking finish."""
        if not self.dispatcher.remote.knows(self.courier.name):
            return
        if self.task.open_turn:
            self.run.observer.event(self.task, self.task.open_turn)
        parcel = self._collect()
        if parcel and parcel.contents.entry:
            self.dispatcher.call_off(parcel.trip)
        elif parcel:
            self._trip, self._is_inherited = parcel.trip, True
            outcome, _ = self._attend(self.run.should_stop, saves_work=True)
            self.trips_in_vain = int(outcome != "done")

    def visit_a_worker(self) -> None:
        """Returns when the next action is the queue's, or the worker has lost the task."""
        run, task, queues = self.run, self.task, self.dispatcher.queues
        if task.worker and not self.trips_in_vain:
            # It has the conversation and a workspace that is set up.
            queue = queues.of(task.worker)
        elif task.stage == "retrospective":
            queue = queues.landing
        else:
            queue = queues.tasks
            run.slots.take(task.id, self.started_at, run.should_stop)
        run.wait_until_a_turn_may_start()
        if not self.workspace.put_away():
            self.start()
            return
        local_docs, base = self.workspace.local_docs, self.snapshot.base
        lent = local_docs.on_loan(base)
        contents = Contents(
            self.journal.events,
            None if lent is None else [(it, lent[it].decode(errors="replace")) for it in lent],
            local_docs.edits_brought(),
            passes_of(run.checks, trees.code_of(self.repo, base)),
        )
        self.show("waiting for a worker")

        def is_unwanted() -> bool:
            return run.should_stop() or bool(run.stop and not self._was_taken_up)

        turns_before = task.turns
        self._dispatch(contents, queue, is_unwanted)
        outcome, _ = self._attend(is_unwanted, saves_work=True)
        if task.turns > turns_before:
            self.trips_in_vain = 0
        self._count(outcome)

    def judge(self, onto: str, tree: str, tip: str, should_stop: Callable[[], bool]) -> Checked:
        checks, base = self.run.checks, trees.code_of(self.repo, self.snapshot.base)
        while True:
            passes = passes_of(checks, base, onto, tree)
            contents = Contents(self.journal.events, passes=passes, entry=Entry(tip, onto, tree))
            self._dispatch(contents, self.dispatcher.queues.landing, should_stop)
            outcome, answer = self._attend(should_stop, saves_work=False)
            if answer and answer.problem:
                raise PrizmError(answer.problem[0], remedy=answer.problem[1])
            if answer and answer.checked:
                self._count("done")
                return answer.checked
            self._count("lost" if outcome == "done" else outcome)

    def hear(self, trip: str, head: str, is_limited: bool) -> bool:
        with self._lock:
            if trip != self._trip:
                return False
            self._was_taken_up = True
            try:
                if head != self.courier.head:
                    self._collect()
            except PrizmError, OSError, Stopped:
                return False  # The task's own thread meets this too, once the trip has ended.
            if is_limited:
                # Entries that other accounts have finished must not wait for this one's.
                self.queue.leave(self.task.id)
                self.show(f"waiting for a usage limit on {self.task.worker}")
            return not (self._is_inherited or self.run.over_budget() or self.run.stop)

    def remove_parcel(self) -> None:
        """Not while a worker may still hold the result of a turn."""
        remote, name = self.dispatcher.remote, self.courier.name
        if remote.knows(name) and not self.task.open_turn:
            with suppress(PrizmError, Stopped):
                remote.delete(name)

    def _dispatch(self, contents: Contents, queue: str, should_stop: Callable[[], bool]) -> None:
        trip = f"{self.task.id}-{os.urandom(8).hex()}"
        try:
            self.courier.send(Parcel(trip, self.dispatcher.terms, contents), self.task)
        except Superseded:
            # A worker that was given up has saved something after all.
            self._collect()
            raise Overtaken from None
        with self._lock:
            self._trip, self._is_inherited, self._was_taken_up = trip, False, False
        try:
            self.dispatcher.start(self.task, trip, queue, should_stop)
        except Stopped, PrizmError:
            self._end_trip()
            raise

    def _attend(
        self, is_unwanted: Callable[[], bool], *, saves_work: bool
    ) -> tuple[Outcome, Contents | None]:
        assert self._trip
        try:
            outcome = self.dispatcher.attend(self._trip, is_unwanted, saves_work=saves_work)
        finally:
            self._end_trip()
        parcel = self._collect()
        return outcome, parcel.contents if parcel else None

    def _end_trip(self) -> None:
        with self._lock:
            self._trip = None

    def _count(self, outcome: Outcome) -> None:
        self.trips_in_vain = 0 if outcome == "done" else self.trips_in_vain + 1
        if outcome == "done" or self.run.stop:
            return
        if self.trips_in_vain >= MOST_TRIPS_IN_VAIN:
            raise PrizmError(
                f"Workers failed or fell silent {self.trips_in_vain} times in a row on this task.",
                remedy="see what they printed, and put that right.",
            )
        how = {"left": "was stopped", "failed": "failed"}.get(outcome, "fell silent")
        self.note(f"its worker {how}, so it goes to the next one that is free")

    def _collect(self) -> Parcel | None:
        """Takes over what a worker has added to the journal. The rules admit each event again."""
        parcel = self.courier.receive()
        if parcel is None:
            return None
        contents, task, known = parcel.contents, self.task, len(self.journal.events)
        learn_passes(self.run.checks, contents)
        # If the journal has gone on here meanwhile, that is what counts.
        is_sequel = (
            len(contents.events) > known and contents.events[known - 1].at == task.updated_at
        )
        if is_sequel:
            self.workspace.local_docs.bring(contents.doc_edits)
            assert self.courier.snapshot
            self.workspace.keep(self.courier.snapshot)
            for event in contents.events[known:]:
                if isinstance(event, TurnFinished):
                    self.run.spend(event.reply.usage.cost_usd)
                self.record(event)
            if task.open_turn:
                self.show(f"{DOING[task.open_turn.step]} on {task.worker}")
        return parcel


class HomeDriver(Driver):
    work: HomeWork

    def drive(self) -> None:
        # The driver meets the stop too, and records it.
        with suppress(Stopped):
            self.work.take_over()
        super().drive()
        self.work.remove_parcel()

    def _checks_the_base(self) -> bool:
        return False

    def _perform(self, action: Action) -> None:
        work, task = self.work, self.task
        is_a_turn = isinstance(action, Ask) or action is Do.PROVE_REVIEWER
        is_away = is_a_turn or (action is Do.FINISH_TURN and task.worker is not None)
        # An entry's work travels with every entry behind it.
        if (
            (is_away or action is Do.CHECK)
            and not task.open_turn
            and work.courier.censor.withhold(work)
        ):
            return
        if is_away:
            work.visit_a_worker()
        else:
            super()._perform(action)

    def _leave(self) -> None:
        if self.task.snapshot and not self.task.open_turn:
            with suppress(PrizmError, OSError, Stopped):
                self.work.workspace.open()
        super()._leave()
