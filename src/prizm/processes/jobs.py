"""Starts a program under the supervisor, and waits for it, also after a restart.

A job lives in a folder: `stdin`, `stdout`, `stderr`, a `lock` that its supervisor holds, and
`exit.json` once it has ended.
"""

import marshal
import os
import select
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from prizm.errors import PrizmError
from prizm.files import is_locked, read_tail, try_lock
from prizm.processes import MARKER_VARIABLE
lazy from prizm.processes.descendants import end_job_processes

MAX_OUTPUT_BYTES = 512 * 2**20
POLL_SECONDS = 0.05
LOCK_PATIENCE_SECONDS = 5
SUPERVISOR = Path(__file__).with_name("supervisor.py")

# `lost`: the supervisor died before it could write a result.
Ending = Literal["exited", "timeout", "idle", "flooded", "stopped", "lost"]


class Job(msgspec.Struct, frozen=True, kw_only=True):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    stdin: bytes = b""
    idle_timeout: float | None = None
    # Patterns whose one group is a tool call's id, where it starts and where it ends in stdout.
    # Without them, a descendant in a session of its own counts as a running tool.
    tool_events: tuple[bytes, bytes] | None = None
    merge_stderr: bool = False
    # True for work that is paid for. Anything else ends when the runner dies.
    outlives_runner: bool = False
    # True lets what a job left running live on, provided that the job succeeded.
    leaves_daemons: bool = False
    # Descriptors of locks that must stay held for as long as the job runs.
    locks: Sequence[int] = ()


class Exit(msgspec.Struct, frozen=True):
    ending: Ending
    code: int | None = None
    seconds: float = 0.0
    slept: bool = False


class Finished(msgspec.Struct, frozen=True):
    """A job that has ended, and its output."""

    folder: Path
    exit: Exit

    def lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), (self.folder / "stdout").open("rb") as output:
            yield from output

    def stdout_tail(self) -> str:
        return self._tail("stdout")

    def stderr_tail(self) -> str:
        return self._tail("stderr")

    def _tail(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return read_tail(self.folder / name)
        return ""


def run(
    job: Job,
    folder: Path,
    should_stop: Callable[[], bool] = lambda: False,
    on_line: Callable[[bytes], None] | None = None,
) -> Finished:
    marker = os.urandom(16).hex()
    supervisor = _start(job, folder, marker)
    assert supervisor.stdin and supervisor.stdout
    closed_at_exit = supervisor.stdout

    def has_ended() -> bool:
        return bool(select.select([closed_at_exit], [], [], POLL_SECONDS)[0])

    finished = None
    try:
        finished = _wait(folder, marker, has_ended, should_stop, on_line)
        return finished
    finally:
        closed_at_exit.close()
        with suppress(BrokenPipeError):
            supervisor.stdin.close()
        # After an error here, paid work goes on and can be adopted. Waiting could take an hour.
        if finished or not job.outlives_runner:
            supervisor.wait()


def adopt(
    folder: Path,
    should_stop: Callable[[], bool] = lambda: False,
    on_line: Callable[[bytes], None] | None = None,
) -> Finished | None:
    """Take over the job of a runner that died. None if it never started."""

    def has_ended() -> bool:
        if not is_locked(folder / "lock"):
            return True
        time.sleep(POLL_SECONDS)
        return False

    if not (folder / "marker").exists():
        return None
    return _wait(folder, (folder / "marker").read_text(), has_ended, should_stop, on_line)


def _start(job: Job, folder: Path, marker: str) -> subprocess.Popen[bytes]:
    # Taken here and inherited, so that a starting job never looks dead.
    lock = try_lock(folder / "lock", patience=LOCK_PATIENCE_SECONDS)
    if lock is None:
        raise PrizmError(f"A job is still running in {folder}.", remedy="wait for it to end.")
    try:
        for leftover in ("exit.json", "stop"):
            (folder / leftover).unlink(missing_ok=True)
        locks = [lock, *job.locks]
        contents = {"stdin": job.stdin, "stdout": b"", "stderr": b"", "marker": marker.encode()}
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        # Sent through a pipe, because the environment holds keys that must not reach the disk.
        orders = msgspec.structs.asdict(job) | {
            "argv": list(job.argv),
            "cwd": str(job.cwd),
            "env": {**job.env, "PWD": str(job.cwd), MARKER_VARIABLE: marker},
            "stdin": None,
            "locks": locks,
            "folder": str(folder),
            "marker": marker,
            "max_output": MAX_OUTPUT_BYTES,
            "import_path": [str(entry) for entry in sys.path if entry],
        }
        supervisor = subprocess.Popen(
            # The folder is here so that the job's descendants can tell what they run within.
            [sys.executable, "-I", "-S", str(SUPERVISOR), str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=locks,
            start_new_session=True,
        )
    finally:
        os.close(lock)
    assert supervisor.stdin
    with suppress(BrokenPipeError):
        supervisor.stdin.write(marshal.dumps(orders))
        supervisor.stdin.flush()
    return supervisor


def _wait(
    folder: Path,
    marker: str,
    has_ended: Callable[[], bool],
    should_stop: Callable[[], bool],
    on_line: Callable[[bytes], None] | None,
) -> Finished:
    seen = 0
    while not has_ended():
        is_unwanted = should_stop()
        # The supervisor ends a job whose folder was removed.
        with suppress(FileNotFoundError):
            if is_unwanted:
                (folder / "stop").touch()
            if on_line:
                seen = _show_latest_lines(folder / "stdout", seen, on_line)
    try:
        return Finished(folder, msgspec.json.decode((folder / "exit.json").read_bytes(), type=Exit))
    except FileNotFoundError, msgspec.DecodeError:
        end_job_processes(marker, include_children=False)
        return Finished(folder, Exit("lost"))


def _show_latest_lines(path: Path, seen: int, on_line: Callable[[bytes], None]) -> int:
    """Only the newest output is read, so that following a job costs the same however loud it is."""
    start = max(seen, path.stat().st_size - 64_000)
    with path.open("rb") as output:
        output.seek(start)
        *lines, unfinished = output.read(64_000).split(b"\n")
        position = output.tell() - len(unfinished)
    for line in lines[-20:]:
        on_line(line)
    return position
