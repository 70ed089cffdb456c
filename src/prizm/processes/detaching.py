"""Lets work go on in the background, so that a command can return before it is done."""

import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from prizm.files import is_locked, try_lock


def detach(work: Callable[[], None], lock_path: Path, log: Path) -> None:
    """Does `work` in a process of its own, which holds the lock. Does nothing if another has it."""
    lock = try_lock(lock_path, patience=0.2)
    if lock is None:
        return
    if os.fork():
        os.close(lock)
        return
    try:
        os.setsid()
        # The caller's host waits for as long as anything holds its pipes.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.dup2(output, 1)
        os.dup2(output, 2)
        work()
    except BaseException:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(0)


def wait_for_lock(path: Path, seconds: float) -> bool:
    """Whether it came free in time."""
    deadline = time.monotonic() + seconds
    while is_locked(path):
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.01)
    return True
