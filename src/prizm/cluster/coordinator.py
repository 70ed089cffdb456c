"""A run that hands its turns and checks to workers, and keeps the journals and the merge queue."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace
from temporalio import activity
from temporalio.service import RPCError

from prizm.cluster.connection import Connection, heartbeating
from prizm.cluster.home import HomeDriver, HomeWork
from prizm.cluster.parcels import REPORT, Terms, parcel_name
from prizm.cluster.remote import Remote
from prizm.cluster.roll import VERSION, WORKER_LOCK, Member, Queues, call_the_roll, name_of, sign_on
from prizm.cluster.trips import Dispatcher
from prizm.cluster.withholding import Censor
from prizm.errors import PrizmError, Stopped
from prizm.files import is_locked
from prizm.gates.lanes import lane
from prizm.lifecycle.replies import Kind
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.records.views import workspace_folder
from prizm.runner.run import Run, Stop
from prizm.runner.scheduler import Drive
from prizm.text import counted

ROLL_CALL_SECONDS = 2
REPORTS_AT_ONCE = 64


class ClusterRun(Run):
    """Needs no agent of its own."""

    def require_agent(self) -> None:
        pass

    def describe_agent(self) -> str:
        return "each worker's own, billing that machine's account"


class Coordinator:
    def __init__(
        self, run: Run, connection: Connection, remote: Remote, kind: Kind, most_jobs: int | None
    ) -> None:
        self.run = run
        self.connection = connection
        self.queues = Queues(run.repo)
        # The same after a restart, so that workers find the run that follows a killed one.
        self.member = Member(f"{name_of(run.repo)}-{kind}", jobs=0)
        self.dispatcher = Dispatcher(connection, self.queues, remote, self._terms())
        self.most_jobs = most_jobs
        self.under_way: dict[str, HomeWork] = {}
        self.ended = threading.Event()
        self._told: set[str] = set()

    def drive(self, run: Run, folder: TaskFolder, journal: Journal) -> Task:
        task = journal.task
        if task.created.mode != "worktree" and not task.cleaned_up:
            raise PrizmError(
                "It was started in your checkout, and cannot move to a worker.",
                remedy=f"finish it with `prizm resume {task.id}`.",
            )
        if not task.cleaned_up:
            with lane(run.repo, workspace_folder(run.repo, task)) as own_lane:
                work = HomeWork(run, folder, journal, own_lane, self.dispatcher)
                self.under_way[parcel_name(task)] = work
                try:
                    HomeDriver(work).drive()
                finally:
                    del self.under_way[parcel_name(task)]
        return task

    @activity.defn(name=REPORT)
    async def report(self, name: str, trip: str, head: str, is_limited: bool) -> bool:
        """A worker has saved the parcel `head`. Returns whether it may start a turn."""
        work = self.under_way.get(name)
        return work is not None and await heartbeating(lambda: work.hear(trip, head, is_limited))

    def begin(self) -> None:
        workers = self._workers()
        if workers and all(worker.version != VERSION for worker in workers):
            raise PrizmError(
                f"No worker can take this run's work: {workers[0].mismatch}.",
                remedy="install the same version of Prizm on every machine.",
            )
        self._count(workers)
        sign_on(self.connection, self.queues, self.member)
        queue, identity = self.queues.of(self.member.name), self.member.identity
        self.connection.serve(queue, self.report, identity, REPORTS_AT_ONCE, polls=8)

    def watch_the_roll(self) -> None:
        while not self.ended.wait(ROLL_CALL_SECONDS):
            if failure := self.connection.failure():
                self.run.request_stop(Stop("error", failure.cause, failure.remedy))
            with suppress(Stopped, PrizmError):
                self._count(self._workers())

    def remove_stale_parcels(self) -> None:
        """Those of tasks that were reset or finished by hand after a run was killed."""
        remote = self.dispatcher.remote
        for name in remote.known_here():
            with suppress(PrizmError, Stopped):
                journal = self.run.store.folder(name.rpartition("-")[0]).journal
                task = Journal(journal).task if journal.exists() else None
                if task is None or task.landed or parcel_name(task) != name:
                    remote.delete(name)

    def _terms(self) -> Terms:
        run, own = self.run, self.run.config
        config = Config(
            agent=replace(own.agent, name=None, command=[]),
            checks=replace(own.checks, test=run.checks.test_command),
            workspace=own.workspace,
            guards=own.guards,
        )
        if Censor(run.repo).clean(config, run.repo.git("rev-parse", "HEAD")) != config:
            raise PrizmError(
                "A command in prizm.toml holds a credential, and would travel to the workers.",
                remedy="have it read the credential from each machine's environment.",
            )
        return Terms(os.urandom(8).hex(), self.member.name, own.agent.name, config)

    def _workers(self) -> list[Member]:
        def should_stop() -> bool:
            return self.ended.is_set() or self.run.should_stop()

        try:
            return [
                it for it in call_the_roll(self.connection, self.queues, should_stop) if it.jobs
            ]
        except RPCError as error:
            raise self.connection.refusal(error) from None

    def _count(self, workers: list[Member]) -> None:
        """The run has as many slots as its workers have agents."""
        able = [worker for worker in workers if worker.version == VERSION]
        news = {f"Worker {it.name} offers {counted(it.jobs, 'agent')}." for it in able}
        news |= {f"A worker is refused: {it.mismatch}." for it in workers if it not in able}
        if not able:
            command = f"prizm worker --cluster {self.connection.address}"
            news.add(f"Waiting for a worker. Start one in another clone: `{command}`.")
        for text in sorted(news - self._told):
            self.run.observer.notice(text)
        self._told = news
        offered = max(1, sum(worker.jobs for worker in able))
        with self.run.changed:
            self.run.slots.capacity = min(offered, self.most_jobs or offered)
            self.run.changed.notify_all()


@contextmanager
def coordinating(run: Run, address: str, kind: Kind, most_jobs: int | None) -> Iterator[Drive]:
    """Gives what the scheduler drives each task with. Raises before anything is started."""
    if run.mode != "worktree":
        raise PrizmError(
            "A cluster cannot work in branch mode.",
            remedy='set `mode = "worktree"` under [workspace], and unset USE_WORKTREE.',
        )
    if is_locked(run.repo.records / WORKER_LOCK):
        raise PrizmError("A worker runs in this clone.", remedy="give it a clone of its own.")
    remote = Remote(run, "refs/prizm/sent/")
    connection = Connection(address, run.config.cluster, lambda text: run.observer.notice(text))
    with closing(connection):
        coordinator = Coordinator(run, connection, remote, kind, most_jobs)
        # The scheduler sees the signal too, and gives the usual account.
        with suppress(Stopped):
            remote.require_access()
            coordinator.begin()
        watcher = threading.Thread(target=coordinator.watch_the_roll)
        watcher.start()
        try:
            yield coordinator.drive
            coordinator.remove_stale_parcels()
        finally:
            coordinator.ended.set()
            watcher.join()
