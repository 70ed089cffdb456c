"""A machine that lends its agents, and its time for checks, to the runs of a cluster."""

import os
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any, get_args

from msgspec.structs import replace
from temporalio import activity
from temporalio.client import ActivityFailureError
from temporalio.service import RPCError

from prizm.cluster.connection import POLL_SECONDS, Connection, heartbeating
from prizm.cluster.entries import check_entry
from prizm.cluster.parcels import REPORT, TRIP, Courier, Outcome, Parcel, Terms, learn_passes
from prizm.cluster.remote import Remote, Superseded
from prizm.cluster.roll import VERSION, WORKER_LOCK, Member, Queues, call_the_roll, sign_on
from prizm.cluster.trips import ANSWER, LONGEST, ONCE
from prizm.cluster.visit import VisitDriver, VisitRun, VisitWork, clear_away, unpack
from prizm.errors import PrizmError, Stopped
from prizm.files import is_locked, named_paths, try_lock
from prizm.gates.lanes import lane
from prizm.lifecycle.replies import Kind
from prizm.records.redaction import learn_secret_files
from prizm.records.store import TaskFolder
from prizm.records.views import workspace_folder
from prizm.runner.run import Run, Stop

ROLL_CALL_SECONDS = 5
SWEEP_SECONDS = 30
# Tasks that come back for a repair or their retrospective, for each agent. They wait for a slot.
RETURNS_PER_JOB = 8
RUNS_REMEMBERED = 4
# Short, since a mistake only sends the task to the coordinator and back.
COORDINATORS_SILENCE = timedelta(seconds=4)


class Worker:
    def __init__(self, machine: Run, connection: Connection, remote: Remote, name: str) -> None:
        """`machine` has this clone's configuration, and stops when the worker is to leave."""
        self.machine = machine
        self.repo = machine.repo
        self.connection = connection
        self.remote = remote
        self.queues = Queues(self.repo)
        self.member = Member(name, machine.slots.capacity)
        self.failure: PrizmError | None = None
        self._lock = threading.Lock()
        self._runs: dict[str, Run] = {}
        self._under_way: set[Trip] = set()
        self._task_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def serve(self) -> None:
        """Until a signal, or until this machine is of no use any more."""
        connection, queues, member = self.connection, self.queues, self.member
        connection.serve(queues.tasks, self.trip, member.identity, member.jobs)
        connection.serve(queues.landing, self.trip, member.identity, 2 * member.jobs)
        own = queues.of(member.name)
        connection.serve(own, self.trip, member.identity, RETURNS_PER_JOB * member.jobs)
        sign_on(connection, queues, member)
        self.machine.observer.notice(f"{member.name} is ready for work from {connection.address}.")
        refused: set[Member] = set()
        swept_at = called_at = 0.0
        while not self.machine.stop:
            if time.monotonic() - called_at > ROLL_CALL_SECONDS:
                refused = self._say_who_refuses(refused)
                called_at = time.monotonic()
            if time.monotonic() - swept_at > SWEEP_SECONDS:
                self._sweep()
                swept_at = time.monotonic()
            if failure := connection.failure():
                self.give_up(failure)
            time.sleep(POLL_SECONDS)
        connection.stop_serving()
        while self._under_way:
            time.sleep(POLL_SECONDS)
        self._sweep()

    def give_up(self, failure: PrizmError) -> None:
        self.failure = self.failure or failure
        self.machine.request_stop(Stop("error", failure.cause))

    @activity.defn(name=TRIP)
    async def trip(self, name: str, trip_id: str, coordinator: str) -> str:
        trip = Trip(self, name, trip_id, coordinator)
        self._under_way.add(trip)
        return await heartbeating(lambda: self._take(trip), trip.call_off)

    def _take(self, trip: Trip) -> Outcome:
        """What went wrong is said here, since no text passes through Temporal."""
        notice = self.machine.observer.notice
        try:
            trip.take()
            return "left" if self.machine.stop else "done"
        except Stopped:
            return "left"
        except Superseded:
            notice(f"{trip.task_id} has gone on without this worker, which drops what it had.")
            return "superseded"
        except (PrizmError, OSError) as error:
            notice(f"{trip.task_id} failed here: {error}")
        except Exception:
            notice(traceback.format_exc())
        finally:
            self._under_way.discard(trip)
        return "failed"

    def claim(self, trip: Trip) -> threading.Lock:
        """Calls off an earlier stay of the same task, whose heartbeats may not have come back."""
        with self._lock:
            for other in self._under_way.copy():
                if other is not trip and other.name == trip.name and other.is_visit:
                    other.call_off()
            trip.is_visit = True
            return self._task_locks[trip.name]

    def folder(self, name: str) -> TaskFolder:
        # Apart from this clone's own tasks, so that nobody can resume and land one here.
        return TaskFolder(self.repo.records / "visits" / name)

    def run_under(self, terms: Terms) -> Run:
        with self._lock:
            if terms.run not in self._runs:
                self._runs = dict(list(self._runs.items())[1 - RUNS_REMEMBERED :])
                self._runs[terms.run] = self._new_run(terms)
            return self._runs[terms.run]

    def _new_run(self, terms: Terms) -> Run:
        machine, own, theirs = self.machine, self.machine.config.agent, terms.config.agent
        agent = replace(own, turn_timeout=theirs.turn_timeout, idle_timeout=theirs.idle_timeout)
        if terms.agent in (None, machine.agent.name):
            agent = replace(
                agent,
                model=theirs.model or own.model,
                models=theirs.models or own.models,
                effort=theirs.effort or own.effort,
            )
        config = replace(terms.config, agent=agent)
        learn_secret_files(self.repo.checkout, config.workspace.copy)
        for name in config.workspace.copy:
            if not named_paths(self.repo.checkout, name):
                machine.observer.notice(f"[workspace] copy names `{name}`, which this clone lacks.")
        run = Run(self.repo, config, machine.observer, authorised_by=None)
        run.slots, run.stashes = machine.slots, machine.stashes
        # Not what this clone's checkout suggests, which may be far behind.
        run.checks.test_command = config.checks.test
        return run

    def _say_who_refuses(self, told: set[Member]) -> set[Member]:
        with suppress(Stopped, RPCError):
            roll = call_the_roll(self.connection, self.queues, self.machine.should_stop)
            others = {it for it in roll if not it.jobs and it.version != VERSION}
            for member in others - told:
                self.machine.observer.notice(
                    f"A run refuses this worker: {member.mismatch}. Install the same version."
                )
            return others
        return told

    def _sweep(self) -> None:
        """Removes the workspace of each task whose parcel is gone."""
        try:
            here = set(self.remote.known_here())
            for name in here and here - self.remote.known_there():
                with self._lock:
                    if any(trip.name == name for trip in self._under_way.copy()):
                        continue
                    lock = self._task_locks[name]
                    lock.acquire()
                try:
                    clear_away(self.machine, self.folder(name))
                    self.remote.forget(name)
                finally:
                    lock.release()
        except Stopped:
            pass
        except (PrizmError, OSError) as error:
            self.machine.observer.notice(f"Finished work was not cleared away. {error}")


class Trip:
    def __init__(self, worker: Worker, name: str, trip_id: str, coordinator: str) -> None:
        self.worker = worker
        self.name = name
        self.id = trip_id
        self.task_id = name.rpartition("-")[0]
        self.coordinator = coordinator
        self.courier = Courier(worker.remote, name)
        self.is_called_off = self.is_visit = False

    def call_off(self) -> None:
        self.is_called_off = True

    def should_stop(self) -> bool:
        return self.is_called_off or self.worker.machine.should_stop()

    def take(self) -> None:
        worker, parcel = self.worker, self.courier.receive()
        if parcel is None and self.may_go_on():
            remedy = "name the same remote under [cluster] on every machine."
            cause = f"`{worker.remote.name}` lacks the work that {self.coordinator} sent."
            worker.give_up(PrizmError(cause, remedy=remedy))
        if parcel is None or parcel.trip != self.id:
            raise Superseded
        shared = worker.run_under(parcel.terms)
        learn_passes(shared.checks, parcel.contents)
        if parcel.contents.entry:
            check_entry(shared, worker.member.name, parcel, self.courier, self.should_stop)
        else:
            with worker.claim(self):
                self._visit(shared, parcel)

    def _visit(self, shared: Run, parcel: Parcel) -> None:
        worker, repo, folder = self.worker, self.worker.repo, self.worker.folder(self.name)
        run = VisitRun(shared, worker.machine, self.should_stop, self.may_go_on)
        journal = unpack(repo, folder, parcel.contents.events)
        with lane(repo, workspace_folder(repo, journal.task)) as own_lane:
            name = worker.member.name
            work = VisitWork(run, folder, journal, own_lane, name, parcel, self.courier, self.tell)
            VisitDriver(work).drive()
        if run.stop:
            worker.give_up(PrizmError(run.stop.cause, remedy=run.stop.remedy))

    def may_go_on(self) -> bool:
        """With no word from the coordinator, no turn starts: it alone knows what has been spent."""
        try:
            return bool(self.worker.connection.call(self._report, self.should_stop))
        except ActivityFailureError, RPCError:
            return False

    def tell(self) -> None:
        self.worker.connection.send(self._report())

    def _report(self) -> Coroutine[Any, Any, Any]:
        is_limited = time.time() < self.worker.machine.paused_until
        return self.worker.connection.client.execute_activity(
            REPORT,
            args=[self.name, self.id, self.courier.head or "", is_limited],
            id=f"{self.id}-{os.urandom(4).hex()}",
            task_queue=self.worker.queues.of(self.coordinator),
            schedule_to_start_timeout=ANSWER,
            start_to_close_timeout=LONGEST,
            heartbeat_timeout=COORDINATORS_SILENCE,
            retry_policy=ONCE,
        )


def work_for(machine: Run, address: str, name: str) -> PrizmError | None:
    """Raises if the worker cannot start. Returns what made it give up later, if anything."""
    records = machine.repo.records
    is_coordinating = any(is_locked(records / f"{kind}.lock") for kind in get_args(Kind))
    # Held until the process ends.
    if is_coordinating or try_lock(records / WORKER_LOCK, patience=0.2) is None:
        raise PrizmError(
            "A worker or a list run is already working in this clone.",
            remedy="give each worker a clone of its own.",
        )
    config = machine.config.cluster
    remote = Remote(machine, "refs/prizm/taken/")
    with closing(Connection(address, config, machine.observer.notice)) as connection:
        worker = Worker(machine, connection, remote, name)
        with suppress(Stopped):
            remote.require_access()
            worker.serve()
    return worker.failure
