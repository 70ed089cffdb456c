import os
from unittest import mock

import pytest

from prizm.records import redaction
from prizm.repo.repository import Repository


@pytest.fixture
def repo(project, monkeypatch):
    """The project's repository, for calls below the CLI, which get its environment too."""
    monkeypatch.setattr(redaction, "_learned", frozenset())
    redaction._with_environment.cache_clear()
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield Repository.find(project.root)
    redaction._with_environment.cache_clear()


@pytest.fixture
def change(project):
    """Commits files (None deletes one) on a base, and gives the two commits."""

    def make(files, base=None):
        old = project.commit(base) if base else project.git("rev-parse", "HEAD")
        for name, content in files.items():
            path = project.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return old, project.commit({})

    return make
