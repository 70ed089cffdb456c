"""Runs in the background. Each is an ordinary run with a session of its own, writing to a log.

The log is opened with a lock, which the run holds through its stdout for exactly as long as it
lives. So there is no pid file to go stale.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

lazy import psutil

from prizm.errors import PrizmError
from prizm.files import is_locked, try_lock
from prizm.records.runs import LOG_VARIABLE, RunRecord, read_run, read_runs, run_numbers
from prizm.repo.repository import Repository

POLL_SECONDS = 0.05


def start_daemon(
    repo: Repository, arguments: Sequence[str], env: Mapping[str, str]
) -> tuple[RunRecord | int, str]:
    """Returns the run once it works, or else the command's exit status; and its output so far."""
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}.log"
    log, earlier = repo.records / "logs" / name, max(run_numbers(repo), default=0)
    descriptor = try_lock(log)
    assert descriptor is not None
    process = subprocess.Popen(
        # -P, or a folder named `prizm` in the user's project would be run.
        [sys.executable, "-P", "-m", "prizm", *arguments],
        env={**os.environ, **env, LOG_VARIABLE: name},
        stdin=subprocess.DEVNULL,
        stdout=descriptor,
        stderr=descriptor,
        start_new_session=True,
    )
    os.close(descriptor)
    while True:
        exit_status = process.poll()
        newer = takewhile(lambda run: run.number > earlier, read_runs(repo))
        if record := next((run for run in newer if run.log == name), None):
            return record, log.read_text(errors="replace")
        if exit_status is not None:
            output = log.read_text(errors="replace")
            log.unlink()
            return exit_status, output
        time.sleep(POLL_SECONDS)


def daemons(repo: Repository, kind: str | None) -> Iterator[RunRecord]:
    """Newest first, whether alive or not."""
    return (run for run in read_runs(repo) if run.log and kind in (None, run.kind))


def log_of(repo: Repository, run: RunRecord) -> Path:
    assert run.log
    return repo.records / "logs" / run.log


def is_alive(repo: Repository, run: RunRecord) -> bool:
    if is_locked(log_of(repo, run)):
        return True
    # Someone may have deleted the log.
    return run.ended_at is None and read_run(repo, run.number).stopped_reason == "running"


def ask_to_stop(repo: Repository, run: RunRecord) -> None:
    """As Ctrl-C does. It is never killed, because its clean-up saves the unfinished work."""
    # In another container or on another machine, its pid is some other process's.
    with suppress(psutil.Error):
        process = psutil.Process(run.pid)
        if process.environ().get(LOG_VARIABLE) == run.log:
            process.terminate()
            return
    # A process that is ending loses its environment a moment before its files.
    time.sleep(0.5)
    if is_alive(repo, run):
        raise PrizmError(
            f"Run {run.number} is alive, but process {run.pid} here is not that run.",
            remedy="stop it as the user, and on the machine or in the container, that started it.",
        )
