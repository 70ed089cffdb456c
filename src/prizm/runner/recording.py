"""Keeps a run's record as it goes, and at its end publishes and notifies."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from prizm.backlog.board import Board
from prizm.lifecycle import events
from prizm.lifecycle.task import Task
from prizm.records.account import landing_of
from prizm.records.redaction import redact
from prizm.records.runs import LOG_VARIABLE, RunLog, RunRecord, RunTask, amend_run, read_run
from prizm.runner.notifying import Notifier
from prizm.runner.publishing import Publisher
from prizm.runner.run import INTERRUPTED, Run, Stop


class Recorder:
    """An observer that passes everything on to the one that shows the run."""

    def __init__(self, run: Run, log: RunLog, notifier: Notifier) -> None:
        self.run = run
        self.log = log
        self.record = log.record
        self.notifier = notifier
        self.shown = run.observer
        self.stop: Stop | None = None
        self.unfinished: set[str] = set()

    def event(self, task: Task, event: events.AnyEvent) -> None:
        if isinstance(event, events.Started | events.TurnFinished | events.Landed):
            created = task.created
            share = RunTask(task.id, created.uid, created.brief.title, created.base_branch)
            if isinstance(event, events.Landed):
                share.landing = landing_of(task)
            if isinstance(event, events.TurnFinished):
                usage = event.reply.usage
                share.turns, share.cost_usd = int(not task.limited_until), usage.cost_usd
                share.tokens = usage.input_tokens + usage.output_tokens
            self.log.add_to_task(share)
            (self.unfinished.discard if task.landed else self.unfinished.add)(task.id)
        self.notifier.event(task, event)
        self.shown.event(task, event)

    def activity(self, task: Task, text: str) -> None:
        self.shown.activity(task, text)

    def notice(self, text: str) -> None:
        self.shown.notice(text)

    def list_ended(self, stop: Stop | None, board: Board) -> None:
        standings = board.standings()
        asked_for = (standings[task.id] for task in board.asked_for())
        unfinished = {it.id: it for it in asked_for if it.status != "completed"}
        self.stop, self.unfinished = stop, set(unfinished)
        worked_on = {task.id for task in self.record.tasks}
        passed_over = [status for name, status in unfinished.items() if name not in worked_on]
        amend_run(self.run.repo, self.record, passed_over=passed_over)

    def end(self, stop: Stop | None) -> None:
        word, cause = "completed", ""
        if self.unfinished or (stop and stop.word == "error"):
            word, cause = (stop.word, stop.cause) if stop else ("incomplete", "")
        ending = {"stopped_reason": word, "cause": redact(cause), "ended_at": time.time()}
        amend_run(self.run.repo, self.record, **ending)


@contextmanager
def recorded(run: Run, kind: str, base: str, onto: str | None = None) -> Iterator[Recorder]:
    """Enter once nothing can refuse the run any more."""
    repo, shown = run.repo, run.observer
    record = RunRecord(kind=kind, base=base, onto=bool(onto))
    # Taken out, so that a `prizm` which an agent or a test starts does not pass for this run.
    record.log = os.environ.pop(LOG_VARIABLE, None)
    if onto and (current := repo.current_branch()) and current != base:
        record.started_from = current if repo.tip(current) == repo.tip(base) else None
    # Warnings come before the record, which is what `prizm daemon start` waits for.
    if run.config.publish.push and (obstacle := _publisher(run, base).obstacle(onto=bool(onto))):
        shown.notice(obstacle)
    notifier = Notifier(repo, run.config.notify, shown.notice)
    with closing(notifier), closing(RunLog(repo, record)) as log:
        recorder = run.observer = Recorder(run, log, notifier)
        try:
            yield recorder
        except BaseException as error:
            recorder.end(Stop("error", f"The run ended on an error: {error}"))
            raise
        else:
            recorder.end(recorder.stop or run.stop)
            if run.config.publish.push:
                _publish(run, record)
                record = read_run(repo, record.number)
        finally:
            run.observer = shown
            notifier.run_ended(record)


def _publisher(run: Run, branch: str) -> Publisher:
    return Publisher(run.repo, run.config.publish, branch, lambda: run.stop is INTERRUPTED)


def _publish(run: Run, record: RunRecord) -> None:
    landed_on = {task.base for task in record.tasks if task.landed}
    # Whoever interrupts a run may have seen something that must not go out.
    if run.stop is INTERRUPTED:
        if landed_on:
            run.observer.notice("An interrupted run pushes nothing. `prizm publish` does.")
            run.left_unpublished = True
        return
    # An unfinished task keeps the base that its first run gave it.
    for branch in sorted({record.base, *landed_on}):
        if publication := _publisher(run, branch).publish():
            run.observer.notice(str(publication))
            run.left_unpublished |= not publication.done
