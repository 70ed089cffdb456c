"""The one way in which Prizm runs git."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from prizm.errors import PrizmError
from prizm.repo.stale_locks import named_lock, outwait

# Git hooks can inherit these, and they would override the repository that we name.
REPOSITORY_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
}
# Looking must not lock the user's index, and messages about locks are read.
SETTINGS = {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
TRIES = 10
USUAL_REMEDY = "run `prizm doctor`."


def own_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}


def run_git(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Tries again after a kill or a lock, since neither is an answer to what was asked."""
    killed = False
    for _ in range(TRIES):
        with start_git(folder, *args, env=env, stderr=subprocess.PIPE) as process:
            output, errors = process.communicate(stdin)
        lock = named_lock(os.fsdecode(errors)) if process.returncode else None
        killed = killed or process.returncode < 0
        if lock and not outwait(lock, after_a_kill=killed):
            raise PrizmError(
                f"git cannot go on while {lock} exists.",
                remedy=f"if no git command is running, `rm {shlex.quote(str(lock))}`.",
            )
        if process.returncode >= 0 and not lock:
            return subprocess.CompletedProcess(args, process.returncode, output, errors)
    how = f"found {lock} taken" if lock else "was killed"
    raise PrizmError(f"`git {shlex.join(args)}` {how} {TRIES} times.", remedy=USUAL_REMEDY)


def start_git(
    folder: Path, *args: str, env: Mapping[str, str] | None = None, stderr: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            ["git", "-C", str(folder), *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**own_environment(), **SETTINGS, **(env or {})},
            # Ctrl-C reaches a whole process group, and git must not stop halfway through a merge.
            start_new_session=True,
        )
    except FileNotFoundError:
        raise PrizmError("git was not found.", remedy="install git 2.38 or later.") from None


def git(
    folder: Path,
    *args: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    remedy: str = USUAL_REMEDY,
) -> str:
    output = git_bytes(folder, *args, stdin=os.fsencode(stdin), env=env, remedy=remedy)
    return os.fsdecode(output).removesuffix("\n")


def git_bytes(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    remedy: str = USUAL_REMEDY,
) -> bytes:
    done = run_git(folder, *args, stdin=stdin, env=env)
    if done.returncode != 0:
        raise PrizmError(f"`git {shlex.join(args)}` failed: {complaint(done)}", remedy=remedy)
    return done.stdout


def ask_git(folder: Path, *args: str) -> str | None:
    """For questions that git answers with a failure when the answer is no."""
    done = run_git(folder, *args)
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return (done.stderr or done.stdout).decode(errors="replace").strip()


def records(output: str) -> list[str]:
    """Split the output of a command that was given `-z`."""
    return output.split("\0")[:-1]
