"""Gives each worktree in use its own ports and temp folder, so that parallel suites do not meet."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import count
from pathlib import Path

from prizm.errors import PrizmError
from prizm.files import try_lock, unlock
from prizm.project.environment import workspace_environment
from prizm.repo.git import own_environment
from prizm.repo.repository import Repository, prizm_home

FIRST_PORT = 20_000
PORTS_PER_LANE = 50


class Lane:
    def __init__(self, repo: Repository, folder: Path, number: int) -> None:
        self.repo = repo
        self.folder = folder
        self.first_port = FIRST_PORT + number * PORTS_PER_LANE

    def environment(self) -> dict[str, str]:
        temp = _temp_folder(self.folder)
        temp.mkdir(mode=0o700, exist_ok=True)
        if temp.lstat().st_uid != os.getuid():
            raise PrizmError(f"{temp} belongs to another user.", remedy="have it removed.")
        env = own_environment() | {
            "TMPDIR": str(temp),
            "PRIZM_PORT_FIRST": str(self.first_port),
            "PRIZM_PORT_LAST": str(self.first_port + PORTS_PER_LANE - 1),
        }
        if self.folder == self.repo.checkout:
            return env
        return workspace_environment(self.repo.checkout, self.folder, env)


@contextmanager
def lane(repo: Repository, folder: Path) -> Iterator[Lane]:
    for number in count():
        if (lock := try_lock(prizm_home() / "lanes" / f"{number}.lock")) is not None:
            break
    assert lock is not None
    try:
        yield Lane(repo, folder, number)
    finally:
        unlock(lock)
        shutil.rmtree(_temp_folder(folder), ignore_errors=True)


def _temp_folder(folder: Path) -> Path:
    # Short, because socket paths are limited to about 100 bytes.
    return Path(tempfile.gettempdir(), f"prizm-{sha256(os.fsencode(folder)).hexdigest()[:10]}")
