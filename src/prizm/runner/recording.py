"""Keeps a run's record as it goes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prizm.backlog.board import Board
from prizm.lifecycle import events
from prizm.lifecycle.task import Task
from prizm.records.runs import LOG_VARIABLE, RunLog, RunRecord, RunTask, amend_run
from prizm.runner.run import Run, Stop


class Recorder:
    """An observer that passes everything on to the one that shows the run."""

    def __init__(self, run: Run, record: RunRecord) -> None:
        self.run = run
        self.record = record
        self.shown = run.observer
        self.log = RunLog(run.repo, record)
        self.stop: Stop | None = None
        self.unfinished: set[str] = set()

    def event(self, task: Task, event: events.AnyEvent) -> None:
        if isinstance(event, events.Started | events.TurnFinished | events.Landed):
            created = task.created
            share = RunTask(task.id, created.uid, created.brief.title, created.base_branch)
            share.landed = isinstance(event, events.Landed)
            if isinstance(event, events.TurnFinished):
                share.turns, share.cost_usd = 1, event.reply.usage.cost_usd
            self.log.add_to_task(share)
            (self.unfinished.discard if task.landed else self.unfinished.add)(task.id)
        self.shown.event(task, event)

    def activity(self, task: Task, text: str) -> None:
        self.shown.activity(task, text)

    def notice(self, text: str) -> None:
        self.shown.notice(text)

    def list_ended(self, stop: Stop | None, board: Board) -> None:
        self.stop = stop
        worked_on = {task.id for task in self.record.tasks}
        standings = board.standings()
        asked_for = (standings[task.id] for task in board.asked_for())
        unfinished = {it.id: it for it in asked_for if it.status != "completed"}
        self.unfinished = set(unfinished)
        passed_over = [status for name, status in unfinished.items() if name not in worked_on]
        amend_run(self.run.repo, self.record, passed_over=passed_over)

    def end(self, stop: Stop | None) -> None:
        word, cause = "completed", ""
        if self.unfinished or (stop and stop.word == "error"):
            word, cause = (stop.word, stop.cause) if stop else ("incomplete", "")
        ending = {"stopped_reason": word, "cause": cause, "ended_at": time.time()}
        amend_run(self.run.repo, self.record, **ending)
        self.log.close()


@contextmanager
def recorded(run: Run, kind: str, base: str, onto: str | None = None) -> Iterator[Recorder]:
    """Enter once nothing can refuse the run any more."""
    repo = run.repo
    record = RunRecord(kind=kind, base=base, onto=bool(onto))
    # Taken out, so that a `prizm` which an agent or a test starts does not pass for this run.
    record.log = os.environ.pop(LOG_VARIABLE, None)
    if onto and (current := repo.current_branch()) and current != base:
        record.started_from = current if repo.tip(current) == repo.tip(base) else None
    recorder = run.observer = Recorder(run, record)
    try:
        yield recorder
    except BaseException as error:
        recorder.end(Stop("error", f"The run ended on an error: {error}"))
        raise
    else:
        recorder.end(recorder.stop or run.stop)
    finally:
        run.observer = recorder.shown
