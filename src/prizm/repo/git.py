"""The one way in which Prizm runs git."""

import os
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from prizm.errors import PrizmError

# Git hooks can inherit these, and they would override the repository that we name.
REPOSITORY_VARIABLES = {
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
}
USUAL_REMEDY = "run `prizm doctor`."


def own_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}


def run_git(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(
            ["git", "-C", str(folder), *args],
            input=stdin,
            capture_output=True,
            # Looking must not lock the user's index.
            env={**own_environment(), "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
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


def complaint(done: "subprocess.CompletedProcess[bytes]") -> str:
    return (done.stderr or done.stdout).decode(errors="replace").strip()


def records(output: str) -> list[str]:
    """Split the output of a command that was given `-z`."""
    return output.split("\0")[:-1]
