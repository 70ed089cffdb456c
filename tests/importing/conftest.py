import json

import pytest

from prizm.backlog import graph
from prizm.backlog.importers.importing import import_source
from prizm.backlog.importers.reading import read_source
from prizm.backlog.lists import load_list
from support.backlog_formats import save


class Importer:
    """Imports into one list, which has to be runnable after each import."""

    def __init__(self, root):
        self.root = root
        self.list = root / "list" / "feature-list.json"

    def __call__(self, name, content=None, *, tag=None):
        """`content` is text, data to save as JSON, or None for what is there already."""
        if content is not None:
            save(self.root, {name: content if isinstance(content, str) else json.dumps(content)})
        self.source = read_source(self.root / name, tag)
        self.outcome = import_source(self.source, self.list, self.root)
        self.notes = "\n".join(self.outcome.notes)
        if self.list.exists():
            self.listed = load_list(self.list, "feature")
            graph.validate(self.listed.tasks)
        return [entry["title"] for entry in self.outcome.added]

    def task(self, title):
        (task,) = (it for it in self.listed.tasks if it.title == title)
        return task

    def statuses(self):
        return {task.title: task.status for task in self.listed.tasks}

    def needs(self):
        """By title, for the tasks that have dependencies."""
        return {
            task.title: sorted(self.listed.by_id[name].title for name in task.dependencies)
            for task in self.listed.tasks
            if task.dependencies
        }

    def parts(self, title):
        return [(it["title"], it["status"]) for it in self.task(title).fields["sub_features"]]

    def brief(self, title):
        return self.listed.brief(self.task(title)).description


@pytest.fixture(scope="session")
def new_importer(tmp_path_factory):
    return lambda: Importer(tmp_path_factory.mktemp("import"))


@pytest.fixture
def imports(new_importer):
    return new_importer()
