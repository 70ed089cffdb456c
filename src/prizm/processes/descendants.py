"""Finds and ends the processes that a job started.

Agents start their tools in new sessions, so a process group does not cover them.
"""

import os
import time
from contextlib import suppress

import psutil

from prizm.processes import MARKER_VARIABLE

GRACE_SECONDS = 2.0
GIVE_UP_SECONDS = 10.0


def end_job_processes(marker: str, *, include_children: bool) -> None:
    """Ask them to end, then kill what is left, including what they start meanwhile."""
    started = time.monotonic()
    asked: set[psutil.Process] = set()
    while time.monotonic() - started < GIVE_UP_SECONDS:
        found = _marked(marker) | {process for process in asked if process.is_running()}
        if include_children:
            found.update(psutil.Process().children(recursive=True))
        living = set(filter(_is_alive, found))
        if not living:
            return
        for process in living:
            with suppress(psutil.Error):
                if time.monotonic() - started > GRACE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked |= living
        time.sleep(0.02)


def has_descendant_in_own_session(leader: int) -> bool:
    with suppress(psutil.Error, ProcessLookupError):
        descendants = filter(_is_alive, psutil.Process(leader).children(recursive=True))
        return any(os.getsid(process.pid) != leader for process in descendants)
    return False


def _marked(marker: str) -> set[psutil.Process]:
    """Processes that inherited the job's random marker, and their descendants."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARKER_VARIABLE) == marker:
                found.update([process, *process.children(recursive=True)])
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
