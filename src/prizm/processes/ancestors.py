"""Tells what a process was started from, even if its own environment was changed on the way."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from prizm.processes.jobs import SUPERVISOR


def inherited(variable: str) -> Iterator[str]:
    """The variable as each process above this one was started with it."""
    for process in psutil.Process().parents():
        with suppress(psutil.Error, OSError, KeyError):
            yield process.environ()[variable]


def enclosing_jobs() -> Iterator[Path]:
    """The folder of each job that this process runs within."""
    for process in psutil.Process().parents():
        with suppress(psutil.Error, OSError, ValueError):
            *_, script, folder = process.cmdline()
            # By its name alone, since the job may belong to another installation of Prizm.
            if Path(script).parts[-3:] == SUPERVISOR.parts[-3:]:
                yield Path(folder)
