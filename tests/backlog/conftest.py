import json

import pytest

from prizm.backlog.document import ARRAYS
from prizm.backlog.lists import load_list


@pytest.fixture
def load(tmp_path):
    """Save tasks as a list and load it. A task's title defaults to its id."""

    def save_and_load(*tasks, kind="feature", **fields):
        path = tmp_path / "list.json"
        entries = [{"title": task.get("id"), **task} for task in tasks]
        path.write_text(json.dumps({**fields, ARRAYS[kind]: entries}))
        return load_list(path, kind)

    return save_and_load
