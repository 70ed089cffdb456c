"""The git remote through which unfinished work travels."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, TimeoutExpired

from prizm.errors import PrizmError, Stopped
from prizm.records.redaction import redact
from prizm.repo.git import start_git
from prizm.repo.stale_locks import named_lock, outwait
from prizm.runner.publishing import NO_PROMPTS
from prizm.runner.run import Run
from prizm.text import tail

PREFIX = "refs/prizm/tasks/"
TIMEOUT_SECONDS = 1800
# The first are short, as a fetch fails whenever it meets a worktree that is half made.
RETRY_PAUSES = (0.1, 0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30)
PAUSE_WORTH_TELLING = 2
# How long a process that was told to stop goes on trying to save and collect work.
GRACE_SECONDS = 20
# A pre-push hook is meant for finished work, and often runs the whole suite.
_PUSH = ("push", "--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-prune", "--refmap=", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-maintenance"),
)


class Superseded(Exception):
    """Another machine has moved the ref."""


def after_grace(should_stop: Callable[[], bool]) -> Callable[[], bool]:
    since = None

    def is_overdue() -> bool:
        nonlocal since
        if since is None and should_stop():
            since = time.monotonic()
        return since is not None and time.monotonic() - since > GRACE_SECONDS

    return is_overdue


class Remote:
    """Each of its refs has a local one under `local`, which keeps its objects and its memory."""

    def __init__(self, run: Run, local: str) -> None:
        if run.config.cluster.remote is None:
            raise PrizmError(
                "A cluster needs a git remote to carry unfinished, unreviewed work.",
                remedy='name one in prizm.toml, as `remote = "origin"` under [cluster].',
            )
        self.run = run
        self.repo = run.repo
        self.name = run.config.cluster.remote
        self.local = local
        self.should_stop = after_grace(run.should_stop)

    def require_access(self) -> None:
        self._git(*_PUSH, "--dry-run", "--", self.name, f":{PREFIX}none")

    def known_here(self) -> list[str]:
        return self.repo.git("for-each-ref", "--format=%(refname:lstrip=3)", self.local).split()

    def knows(self, name: str) -> bool:
        return self.repo.resolve(self.local + name) is not None

    def known_there(self) -> set[str]:
        listing = self._git("ls-remote", "--", self.name, f"{PREFIX}*")
        return {line.partition(PREFIX)[2] for line in listing.splitlines()}

    def fetch(self, name: str) -> str | None:
        def attempt() -> str | None:
            try:
                self._git(*_FETCH, "--", self.name, f"+{PREFIX}{name}:{self.local}{name}")
            except PrizmError:
                if self._tip(name):
                    raise
                return None
            return self.repo.resolve(self.local + name)

        return self._persist(attempt)

    def swap(self, name: str, old: str | None, new: str) -> None:
        """Moves the ref only if it is still `old`, which shuts out a former holder."""

        def attempt() -> None:
            lease = f"--force-with-lease={PREFIX}{name}:{old or ''}"
            try:
                self._git(*_PUSH, lease, "--", self.name, f"{new}:{PREFIX}{name}")
            except PrizmError:
                if (tip := self._tip(name)) == old:
                    raise
                if tip != new:
                    raise Superseded from None

        if old is None:
            self.repo.git("update-ref", self.local + name, new)
        self._persist(attempt)

    def delete(self, name: str) -> None:
        self._git(*_PUSH, "--", self.name, f":{PREFIX}{name}")
        self.forget(name)

    def forget(self, name: str) -> None:
        self.repo.git("update-ref", "-d", self.local + name)

    def _tip(self, name: str) -> str | None:
        return self._git("ls-remote", "--", self.name, PREFIX + name).partition("\t")[0] or None

    def _persist[T](self, attempt: Callable[[], T]) -> T:
        for pause in RETRY_PAUSES:
            try:
                return attempt()
            except PrizmError as error:
                if pause == PAUSE_WORTH_TELLING:
                    self.run.observer.notice(f"Trying again for a minute. {error.cause}")
            until = time.monotonic() + pause
            while time.monotonic() < until and not self.should_stop():
                time.sleep(0.05)
        return attempt()

    def _git(self, *args: str) -> str:
        # Not a supervised job, which costs as much as the transfer, several times a turn.
        command = ("-c", "push.gpgSign=false", *args)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with start_git(self.repo.checkout, *command, env=NO_PROMPTS, stderr=PIPE) as git:
            while True:
                with suppress(TimeoutExpired):
                    output, errors = git.communicate(timeout=0.5)
                    break
                if self.should_stop() or time.monotonic() > deadline:
                    with suppress(ProcessLookupError):
                        os.killpg(git.pid, signal.SIGTERM)
                    output, errors = b"", b"no answer"
                    break
        if git.returncode and self.should_stop():
            raise Stopped
        if git.returncode:
            said = tail(errors.decode(errors="replace").strip(), 1000)
            # Left in this clone by a power cut, it would fail every later try too.
            if (lock := named_lock(said)) and lock.is_relative_to(self.repo.common_dir):
                outwait(lock, after_a_kill=False)
            raise PrizmError(
                redact(f"`git {args[0]}` failed for `{self.name}`: {said}"),
                remedy="see that [cluster] remote names a remote that this machine can push to.",
            )
        return os.fsdecode(output)
