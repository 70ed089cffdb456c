"""Runs shell scripts where the releases live: on this machine, or on a server over SSH."""

import os
import select
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from prizm.errors import PrizmError, Stopped
from prizm.files import is_locked, read_tail, try_lock, unlock
from prizm.processes import jobs
from prizm.project.config import DeployTarget
from prizm.repo.git import own_environment
from prizm.repo.repository import Repository
from prizm.text import tail

PLUMBING_SECONDS = 120
MAX_OUTPUT_READ = 4 * 2**20
# The script travels as the first line of stdin. A server's login shell, which may be fish or csh,
# then sees only this constant, and no name or command has to survive a second round of quoting.
READ_SCRIPT = 'IFS= read -r script && eval "$(printf %b "$script")"'
# Whatever comes before it is the chatter of a login script.
OUTPUT_BEGINS = "prizm-output-begins\n"
SSH_FAILED = 255
SSH_OPTIONS = (
    *("BatchMode=yes", "StrictHostKeyChecking=yes", "RequestTTY=no", "RemoteCommand=none"),
    *("ConnectTimeout=20", "ServerAliveInterval=15", "ControlPersist=no"),
    "ClearAllForwardings=yes",
)
# The lock ends with the connection. The blank lines make the server notice a dead one.
HOLD_LOCK = """\
mkdir -p "$root" && exec 9>>"$root/lock" || exit
flock -w 1 9 || { echo prizm-busy; exit; }
echo prizm-locked
while sleep 15 >/dev/null && echo; do :; done 9>&- 2>/dev/null &
cat >/dev/null
kill $!
"""
# sshd leaves a command running when its client goes away, and a `start` that was given up must
# not race the rollback. So a watcher ends the command's own process group once it cannot write to
# the client, and the next command waits for that.
SUPERVISE = """\
exec 8<&0 9>>"$root/step.lock" && flock -w 60 9 || exit
setsid sh -c "$step" <&8 8<&- 9>&- &
job=$!
(
  trap '' PIPE
  while sleep 1 >/dev/null 8<&- 9>&- && printf '\\0'; do :; done
  trap '' TERM
  kill -s TERM -- -$job && sleep 2 && kill -s KILL -- -$job
) 2>/dev/null &
watcher=$!
wait $job
code=$?
kill $watcher
[ $code = 0 ] || kill -s TERM -- -$job 2>/dev/null
[ $code = 255 ] && exit 254
exit $code
"""


class HostLost(PrizmError):
    pass


class Result(Struct, frozen=True):
    # None if it ran out of time.
    code: int | None
    output: str


def never() -> bool:
    return False


def busy() -> PrizmError:
    return PrizmError(
        "Another deploy or rollback of this target is running.",
        remedy="wait for it to end; `prizm deploy status` shows it.",
    )


class Host:
    """This machine. Every script finds the target's folder in `$root`."""

    programs: tuple[str, ...] = ("tar",)

    def __init__(self, folder: str, scratch: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self.scratch = scratch
        self.env = env
        self.locks: list[int] = []

    @property
    def place(self) -> str:
        return f"{self.folder} on this machine"

    def is_busy(self) -> bool:
        return is_locked(Path.home() / self.folder / "lock")

    @contextmanager
    def locked(self) -> Iterator[None]:
        # Some patience, because `status` holds it for an instant.
        if (lock := try_lock(Path.home() / self.folder / "lock", patience=0.2)) is None:
            raise busy()
        self.locks = [lock]
        try:
            yield
        finally:
            self.locks = []
            unlock(lock)

    def run(
        self,
        script: str,
        timeout: float,
        should_stop: Callable[[], bool] = never,
        stdin: Path | None = None,
    ) -> Result:
        """What a script that succeeds leaves running stays: it may be the service."""
        argv = self._shell()
        job = jobs.Job(
            argv=["sh", "-c", 'cat - "$0" | "$@"', str(stdin), *argv] if stdin else argv,
            cwd=self.scratch,
            env=self.env,
            timeout=timeout,
            stdin=self._line(script),
            merge_stderr=True,
            locks=self.locks,
            leaves_daemons=True,
        )
        done = jobs.run(job, self.scratch / "job", should_stop)
        if done.exit.ending == "stopped":
            raise Stopped
        code = done.exit.code if done.exit.ending == "exited" else None
        return self._result(code, done.folder / "stdout")

    def ask(self, script: str, stdin: bytes = b"") -> Result:
        """For Prizm's own short scripts. A supervisor for each would lengthen the downtime."""
        code, path = None, self.scratch / "output"
        with path.open("wb") as output, suppress(subprocess.TimeoutExpired):
            code = subprocess.run(
                self._shell(),
                input=self._line(script) + stdin,
                stdout=output,
                stderr=output,
                cwd=self.scratch,
                env=self.env,
                timeout=PLUMBING_SECONDS,
                start_new_session=True,
            ).returncode
        return self._result(code, path)

    def _line(self, script: str) -> bytes:
        return _as_line(self._wrapped(f"{self._root()}exec 2>&1\necho {OUTPUT_BEGINS}{script}"))

    def _result(self, code: int | None, path: Path) -> Result:
        output = read_tail(path, MAX_OUTPUT_READ).replace("\0", "")
        self._require_connection(code, output)
        return Result(code, output.split(OUTPUT_BEGINS, 1)[-1])

    def _root(self) -> str:
        home = "" if self.folder.startswith("/") else '"$HOME"/'
        return f"root={home}{shlex.quote(self.folder)}\n"

    def _shell(self) -> list[str]:
        return ["sh", "-c", READ_SCRIPT]

    def _wrapped(self, script: str) -> str:
        return script

    def _require_connection(self, code: int | None, output: str) -> None:
        pass


class SshHost(Host):
    programs = ("tar", "flock", "setsid")

    def __init__(self, folder: str, scratch: Path, destination: str, config: Path | None) -> None:
        super().__init__(folder, scratch, own_environment())
        self.destination = destination
        self.config = ["-F", str(config)] if config else []
        self.is_held = False
        if shutil.which("ssh") is None:
            raise PrizmError("ssh was not found.", remedy="install the OpenSSH client.")

    @property
    def place(self) -> str:
        return f"{self.folder} on {self.destination}, over SSH"

    def is_busy(self) -> bool:
        return self.ask('[ -e "$root/lock" ] && ! flock -sn "$root/lock" true').code == 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One connection holds the lock and carries every script, so none can run without it."""
        (self.scratch / "socket").unlink(missing_ok=True)
        with subprocess.Popen(
            self._ssh("ControlMaster=yes"),
            cwd=self.scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            # Ctrl-C must leave the connection up for the rollback.
            start_new_session=True,
        ) as holder:
            try:
                self._take_lock(holder)
                self.is_held = True
                yield
            finally:
                self.is_held = False
                holder.terminate()

    def _take_lock(self, holder: subprocess.Popen[bytes]) -> None:
        assert holder.stdin and holder.stdout
        with suppress(BrokenPipeError):
            holder.stdin.write(_as_line(self._root() + HOLD_LOCK))
        said, deadline = b"", time.monotonic() + PLUMBING_SECONDS
        while b"prizm-locked" not in said:
            ready = select.select([holder.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            more = os.read(holder.stdout.fileno(), 4096) if ready else b""
            said += more
            if b"prizm-busy" in said:
                raise busy()
            if not more:
                raise PrizmError(
                    f"{self.place} could not be locked: {tail(said.decode(errors='replace'))}",
                    remedy="check that you can log in there and write to that folder.",
                )

    def _ssh(self, *more: str) -> list[str]:
        # The socket's path is relative, because a temp folder's can be too long for one.
        options = [f"-o{each}" for each in (*SSH_OPTIONS, "ControlPath=socket", *more)]
        return ["ssh", *self.config, *options, "--", self.destination, f"sh -c '{READ_SCRIPT}'"]

    def _shell(self) -> list[str]:
        # Without the holder, ssh would quietly open a connection that holds no lock.
        return self._ssh("ControlMaster=no", *["ProxyCommand=false"] * self.is_held)

    def _wrapped(self, script: str) -> str:
        return f"{self._root()}step={shlex.quote(script)}\n{SUPERVISE}" if self.is_held else script

    def _require_connection(self, code: int | None, output: str) -> None:
        if code != SSH_FAILED and OUTPUT_BEGINS in output:
            return
        if self.is_held and code == SSH_FAILED:
            raise HostLost(
                f"The connection to {self.destination} was lost.",
                remedy="run `prizm deploy status` once it is back.",
            )
        if self.is_held:
            return
        login = shlex.join(["ssh", *self.config, self.destination])
        remedy = f"make `{login}` work with a key or an agent, without a prompt."
        if "Host key verification failed" in output:
            remedy = (
                f"run `{login}` yourself, and trust the server's key only after comparing its "
                "fingerprint with the one that the server's owner gives."
            )
        raise HostLost(f"{self.destination} cannot be used:\n{tail(output, 1500)}", remedy=remedy)


def host_of(repo: Repository, name: str, target: DeployTarget, scratch: Path) -> Host:
    # Not among the worktrees, which may be cleared away.
    default = repo.worktrees.parent / "deploy" / repo.worktrees.name / name
    folder = (target.folder or str(default)).removeprefix("~/")
    if not target.ssh:
        return Host(folder, scratch, _without_checkout(own_environment(), repo.checkout))
    config = repo.checkout / Path(target.ssh_config).expanduser() if target.ssh_config else None
    return SshHost(folder, scratch, target.ssh, config)


def _without_checkout(env: dict[str, str], checkout: Path) -> dict[str, str]:
    """An activated environment in the checkout would make a release run the working tree's code."""
    for name in {"PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV"} & set(env):
        entries = env.pop(name).split(os.pathsep)
        if kept := [each for each in entries if not Path(each).is_relative_to(checkout)]:
            env[name] = os.pathsep.join(kept)
    return env


def _as_line(script: str) -> bytes:
    return os.fsencode(script.replace("\\", "\\\\").replace("\n", "\\n") + "\n")
