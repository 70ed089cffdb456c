"""A git that is killed leaves its lock files, and every later git refuses to go past them."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

lazy import psutil

# git holds a ref's lock for milliseconds.
PATIENCE_SECONDS = 3


def named_lock(complaint: str) -> Path | None:
    found = re.search(r"Unable to create '(/.*\.lock)': File exists", complaint)
    return Path(found[1]) if found else None


def outwait(lock: Path, *, after_a_kill: bool) -> bool:
    """Whether the lock is gone: released by its holder, or removed for want of one."""
    with suppress(FileNotFoundError):
        made = lock.stat().st_mtime
        for _ in range(PATIENCE_SECONDS * 20):
            if lock.stat().st_mtime != made:
                return True
            if time.time() - made < PATIENCE_SECONDS:
                time.sleep(0.05)
        # A commit holds an index's lock while its editor is open, maybe in another container.
        if (lock.name == "index.lock" and not after_a_kill) or _may_be_held(made):
            return False
        lock.unlink()
    return True


def _may_be_held(made: float) -> bool:
    for process in psutil.process_iter(["cmdline", "create_time"]):
        argv = process.info["cmdline"] or [""]
        holds_none = any(word == "cat-file" or word.endswith("daemon") for word in argv)
        # A process's start is known to within a second.
        is_older = (process.info["create_time"] or 0) < made + 1
        if os.path.basename(argv[0]) == "git" and is_older and not holds_none:
            return True
    return False
