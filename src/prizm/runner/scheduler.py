"""Works through a list: starts each task as soon as it is ready and an agent is free."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct

from prizm.backlog.board import Board
from prizm.backlog.lists import ListedTask
from prizm.backlog.standing import is_record_of, source_name
from prizm.errors import PrizmError
from prizm.lifecycle.task import Task
from prizm.records.journal import Journal
from prizm.records.status import Status, read_status
from prizm.records.store import TaskFolder
from prizm.records.views import status_of
from prizm.repo.merging import lacks
from prizm.runner.breaker import Breaker
from prizm.runner.creation import create_task
from prizm.runner.people import retire
from prizm.runner.run import Run, Stop
from prizm.text import one_line

# How often to look for people's answers and edits to the list.
LOOK_AROUND_SECONDS = 0.5

# Takes one task as far as it goes: on this machine, or through a cluster's workers.
type Drive = Callable[[Run, TaskFolder, Journal], Task]


class Attempt(Struct):
    """A task's thread."""

    listed: ListedTask
    task: Task | None = None
    error: BaseException | None = None
    ended: bool = False
    announced: bool = False


class Scheduler:
    def __init__(
        self,
        run: Run,
        board: Board,
        base: str,
        *,
        quick: bool,
        stop_on_failure: bool,
        drive: Drive,
    ) -> None:
        self.run = run
        self.drive = drive
        self.board = board
        self.base = base
        self.quick = quick
        self.schedule = board.schedule()
        self.breaker = Breaker(on_any_failure=stop_on_failure)
        self.under_way: dict[str, Attempt] = {}
        # Tasks that this run has had, and that wait for a person or another process.
        self.set_aside: set[str] = set()
        self.processed: dict[str, None] = {}
        self.notes: dict[str, list[str]] = {}
        self._bug: BaseException | None = None
        self._last_warning = ""

    @property
    def most_under_way(self) -> int:
        """Twice the agents keeps them busy while others are checked. More would go stale."""
        return 1 if self.run.mode == "branch" else 2 * self.run.slots.capacity

    def work_through(self) -> Stop | None:
        """Returns why it ended early, if it did."""
        run, looked_at = self.run, time.monotonic()
        while True:
            with run.changed:
                self._collect()
                self._start_what_is_ready()
                if self.under_way:
                    run.changed.wait(0.1)
            if not self.under_way or time.monotonic() - looked_at > LOOK_AROUND_SECONDS:
                self._look_around()
                looked_at = time.monotonic()
            if not self.under_way and not self._may_start():
                break
        self.board.mark_the_rest(self.board.standings())
        self._write_list(now=True)
        if self._bug:
            raise self._bug
        return run.stop or self.breaker.tripped

    def _may_start(self) -> bool:
        halted = self.run.stop or self.breaker.tripped
        return self.schedule.has_ready and not halted and not self.run.over_budget()

    def _start_what_is_ready(self) -> None:
        run = self.run
        while len(self.under_way) < self.most_under_way and run.slots.has_room:
            if time.time() < run.paused_until and self.under_way:
                return
            if not self._may_start():
                return
            listed = self.board.tasks.by_id[self.schedule.take()]
            attempt = self.under_way[listed.id] = Attempt(listed)
            run.slots.take_now(listed.id)
            if self.board.standing(listed).status != "completed":
                self.board.mark(listed.id, listed.title, "in_progress", None)
            threading.Thread(target=self._attempt, args=(attempt,)).start()

    def _attempt(self, attempt: Attempt) -> None:
        run, listed, board = self.run, attempt.listed, self.board
        folder = run.store.folder(listed.id)
        try:
            with folder.claimed():
                record = read_status(run.store, listed.id)
                if record and record.kind and not is_record_of(record, listed, board.kind):
                    retire(run.repo, run.config, folder)
                if folder.journal.exists():
                    journal = Journal(folder.journal)
                else:
                    self._require_dependencies_on_base(listed)
                    journal = create_task(
                        run,
                        folder,
                        board.tasks.brief(listed, self.notes),
                        self.base,
                        quick=self.quick,
                        model=listed.model,
                        source=source_name(run.repo.checkout, board.path),
                    )
                attempt.task = journal.task
                self.drive(run, folder, journal)
        except BaseException as error:
            attempt.error = error
        finally:
            with run.changed:
                run.slots.release(listed.id)
                attempt.ended = True
                run.changed.notify_all()

    def _require_dependencies_on_base(self, listed: ListedTask) -> None:
        """An earlier run may have landed one on another branch."""
        for name in listed.dependencies:
            record = self.board.records.get(name)
            is_its_own = record and self.board.has_record(self.board.tasks.by_id[name])
            if (
                record
                and record.commit
                and is_its_own
                and lacks(self.run.repo, self.base, record.commit)
            ):
                raise PrizmError(
                    f"it depends on {name}, and {record.commit[:10]} is not on `{self.base}`.",
                    remedy=f"merge that, run with --onto its branch, or run `prizm reset {name}`.",
                )

    def _collect(self) -> None:
        for task_id, attempt in list(self.under_way.items()):
            task = attempt.task
            if task:
                self.processed[task_id] = None
            # Dependents need not wait for the worktree to be removed.
            if task and task.landed and not attempt.announced:
                attempt.announced = True
                self._complete(task)
            if attempt.ended:
                del self.under_way[task_id]
                self._settle(attempt)

    def _complete(self, task: Task) -> None:
        assert task.implementation
        self.notes[task.id] = [one_line(task.implementation.summary, 600)]
        self.board.update(status_of(self.run.repo, task), self.notes[task.id])
        self.schedule.complete(task.id)
        self.breaker.landed()

    def _settle(self, attempt: Attempt) -> None:
        task, error, listed = attempt.task, attempt.error, attempt.listed
        self.set_aside.add(listed.id)
        if task and not task.landed and (status := read_status(self.run.store, task.id)):
            self.board.update(status)
        if task and task.halt and not task.landed:
            self.breaker.stopped(task)
        if isinstance(error, PrizmError):
            self.run.observer.notice(f"{listed.id} was not run: {error}")
        elif isinstance(error, OSError):
            self.run.request_stop(Stop("error", f"The system refused: {error}"))
        elif error:
            self._bug = error
            self.run.request_stop(Stop("error", "Prizm met an error of its own."))
        if task and task.landed and error is None:
            self.set_aside.discard(listed.id)
            if status := read_status(self.run.store, task.id):
                self.board.records[task.id] = status

    def _look_around(self) -> None:
        changed = False
        for task_id in list(self.set_aside):
            status = read_status(self.run.store, task_id)
            if _is_news(self.board.records.get(task_id), status):
                self.set_aside.remove(task_id)
                self._take_news(task_id, status)
                changed = True
        try:
            changed = self.board.reload_if_edited() or changed
        except PrizmError as error:
            self._warn(f"Going on with the list as it was. {error}")
        if changed:
            self.schedule = self.board.schedule(taken={*self.under_way, *self.set_aside})
        self._write_list()

    def _take_news(self, task_id: str, status: Status | None) -> None:
        if status:
            self.board.update(status)
        elif gone := self.board.records.pop(task_id, None):
            self.board.mark(task_id, gone.title, "pending", None)

    def _write_list(self, *, now: bool = False) -> None:
        try:
            self.board.write(now=now)
        except PrizmError as error:
            self._warn(f"The list lags behind the journals, which lose nothing. {error}")

    def _warn(self, text: str) -> None:
        if text != self._last_warning:
            self._last_warning = text
            self.run.observer.notice(text)


def _is_news(known: Status | None, status: Status | None) -> bool:
    """Whether a person answered, approved or reset the task, or another process finished it."""
    if status is None:
        return known is not None
    return status.status in ("pending", "completed") and status != known
