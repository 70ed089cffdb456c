"""Runs a short program of which nothing needs to outlive the call."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from prizm.processes import jobs


class Errand(Struct, frozen=True):
    exit: jobs.Exit
    stdout: str
    stderr: str

    @property
    def failure(self) -> str | None:
        """Says nothing of the program's output."""
        if self.exit.ending == "exited":
            return f"it exited with status {self.exit.code}" if self.exit.code else None
        if self.exit.ending == "timeout":
            return f"it had not finished after {self.exit.seconds:.0f} s"
        return "it was stopped"


def run_errand(job: jobs.Job, should_stop: Callable[[], bool]) -> Errand:
    """Under the supervisor, which has no terminal to prompt at and ends all that it started."""
    with TemporaryDirectory(prefix="prizm-") as folder:
        done = jobs.run(job, Path(folder), should_stop)
        return Errand(done.exit, done.stdout_tail(), done.stderr_tail())
