"""Runs a list, and gives the account of it."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prizm.backlog.board import Board
from prizm.backlog.standing import source_name
from prizm.cli.progress import Progress, emit, say
from prizm.cli.session import open_run
from prizm.cli.status import table
from prizm.cli.worker import require_cluster_extra
from prizm.errors import PrizmError
from prizm.files import try_lock
from prizm.lifecycle.replies import Kind
from prizm.project.config import Config, load_config
from prizm.project.overrides import refused_variables, with_overrides
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.runner.creation import settle_base
from prizm.runner.driver import drive
from prizm.runner.recording import recorded
from prizm.runner.run import Run, Stop
from prizm.runner.scheduler import Drive, Scheduler
from prizm.text import counted, listed
lazy from prizm.cluster.coordinator import ClusterRun, coordinating


def run_list(
    repo: Repository,
    kind: Kind,
    path: Path,
    selection: str | None,
    *,
    jobs: int | None = None,
    quick: bool = False,
    onto: str | None = None,
    dry_run: bool = False,
    timeout: float | None = None,
    cluster: str | None = None,
) -> None:
    env = {**os.environ, **({"SESSION_TIMEOUT": str(timeout)} if timeout else {})}
    config = with_overrides(load_config(repo.checkout), env)
    repo.base_branch(onto)
    # Held until the process ends. Tasks of one kind share their ids, so the lock is by kind.
    if not dry_run and try_lock(repo.records / f"{kind}.lock", patience=0.2) is None:
        raise PrizmError(
            f"Another `prizm {kind} run` is working in this repository.",
            remedy="follow it with `prizm status`, or stop it first.",
        )
    board = Board(Store(repo), path, kind, selection)
    if dry_run:
        _show_order(board)
        return
    for warning in refused_variables(env):
        say(warning, err=True)
    with _opened(repo, config, kind, jobs, cluster) as (run, drive_task):
        run.bookkeeping.append(source_name(repo.checkout, path))
        base = settle_base(run, onto, continuing=True)
        scheduler = Scheduler(
            run,
            board,
            base,
            quick=quick,
            stop_on_failure=config.run.stop_on_failure,
            drive=drive_task,
        )
        progress = run.observer
        assert isinstance(progress, Progress)
        with (
            recorded(run, kind, base, onto) as recorder,
            progress.following(board, run.slots.capacity),
        ):
            stop = scheduler.work_through()
            recorder.list_ended(stop, board)
        run.close()
        completed = _give_account(board, scheduler, stop)
    sys.exit(0 if completed and not run.left_unpublished else 1)


@contextmanager
def _opened(
    repo: Repository, config: Config, kind: Kind, jobs: int | None, cluster: str | None
) -> Iterator[tuple[Run, Drive]]:
    if cluster is None:
        with open_run(repo, config, "list", jobs or config.run.jobs) as run:
            yield run, drive
        return
    require_cluster_extra()
    with (
        open_run(repo, config, "list", kind=ClusterRun) as run,
        coordinating(run, cluster, kind, jobs) as drive_on_workers,
    ):
        yield run, drive_on_workers


def _give_account(board: Board, scheduler: Scheduler, stop: Stop | None) -> bool:
    found = board.standings()
    statuses = [found[task.id] for task in board.asked_for()]
    completed = all(status.status == "completed" for status in statuses)
    notable = [
        status
        for status in statuses
        if status.id in scheduler.processed or status.status not in ("completed", "pending")
    ]
    if notable:
        # What needs a person comes last, where the eye lands.
        say(table(sorted(notable, key=lambda it: (it.status != "completed", bool(it.next)))))
    counts = Counter(status.status for status in statuses)
    tally = ", ".join(f"{count} {word}" for word, count in counts.items()) or "No tasks"
    say(f"{tally}. This run spent ${scheduler.run.spent_usd:.2f}.")
    if stop and not completed:
        say(f"{stop.cause} Run the same command again to go on.")
    elif counts["pending"]:
        waiting = [status.id for status in statuses if status.status == "pending"]
        say(f"{listed(waiting)} did not run, for want of tasks that this run did not complete.")
    word = "completed" if completed else stop.word if stop else "incomplete"
    say(f"processed={len(scheduler.processed)} completed={completed} stopped_reason={word}")
    spent = scheduler.run.spent_usd
    emit("Summary", tasks=statuses, completed=completed, cost_usd=spent, stopped_reason=word)
    return completed


def _show_order(board: Board) -> None:
    schedule, order = board.schedule(), dict[str, None]()
    while schedule.has_ready:
        task = board.tasks.by_id[schedule.take()]
        schedule.complete(task.id)
        order[task.id] = None
        waits = [it for it in task.dependencies if it in order]
        say(f"{task.id}  {task.title}" + (f"  (after {listed(waits)})" if waits else ""))
    unfinished = [it.id for it in board.asked_for() if board.standing(it).status != "completed"]
    if left := sorted(set(unfinished).difference(order)):
        say(
            f"Would not run, being stopped or waiting for a task that would not: {listed(left, 50)}"
        )
    say(f"{counted(len(order), 'task')} would run, in about this order. Nothing was started.")
    say(f"processed=0 completed={not unfinished} stopped_reason=dry_run")
    planned = [board.standing(board.tasks.by_id[name]) for name in order]
    emit("Summary", tasks=planned, completed=not unfinished, cost_usd=0, stopped_reason="dry_run")
