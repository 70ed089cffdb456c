"""Looks up refs and objects through one long-lived git: starting one costs fifty lookups."""

import os
import subprocess
import threading
import weakref
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.repo.git import start_git


class Found(Struct, frozen=True):
    id: str
    kind: str
    size: int
    content: bytes = b""


def look_up(checkout: Path, name: str, *, with_content: bool = False) -> Found | None:
    """`name` is one line, and means what it would to `git rev-parse` at this moment."""
    return _reader(checkout).look_up(name, with_content)


class _Reader:
    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        self.git = start_git(self.checkout, "cat-file", "--batch-command")
        self.end = weakref.finalize(self, _end, self.git)

    def look_up(self, name: str, with_content: bool) -> Found | None:
        with self.lock:
            # The second try is for a git that was killed since the last question.
            for _ in range(2):
                with suppress(EOFError, BrokenPipeError):
                    return self._ask(name, with_content)
                self.end()
                self._start()
        raise PrizmError(f"git cannot read `{name}` in {self.checkout}.", remedy="run `git fsck`.")

    def _ask(self, name: str, with_content: bool) -> Found | None:
        assert self.git.stdin and self.git.stdout
        self.git.stdin.write(os.fsencode(f"{'contents' if with_content else 'info'} {name}\n"))
        self.git.stdin.flush()
        header = self.git.stdout.readline()
        if not header.endswith(b"\n"):
            raise EOFError
        words = os.fsdecode(header).split()
        if not words[-1].isdigit():
            return None
        size = int(words[2])
        content = self.git.stdout.read(size) if with_content else b""
        if with_content and self.git.stdout.read(1) != b"\n":
            raise EOFError
        return Found(words[0], words[1], size, content)


def _end(git: subprocess.Popen[bytes]) -> None:
    # A forked child may hold the pipe, and git would wait for that to close too.
    git.kill()
    with suppress(BrokenPipeError):
        git.__exit__(None, None, None)
    git.wait()


_reader = lru_cache(maxsize=4)(_Reader)
# Two processes on one pipe would read each other's answers.
os.register_at_fork(before=_reader.cache_clear)
