import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from prizm.backlog import board
from prizm.backlog.appending import append_tasks
from prizm.backlog.lists import load_list
from prizm.errors import PrizmError
from prizm.records.store import Store
from prizm.repo.repository import Repository


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "list.json"
    path.write_text(json.dumps({"features": [{"id": "F-007", "title": "Old"}]}))
    return path


def append(path, *entries, **options):
    return append_tasks(path, "feature", entries, project_name="shop", **options)


def test_new_ids_follow_all_used_ones_and_dependencies_follow_the_ids(path):
    entries = [{"id": "F-001", "title": "A"}, {"title": "B", "dependencies": ["F-001", "f-007"]}]

    added = append(path, *entries, taken_ids=["F-009", "B-050"])

    assert [it["id"] for it in added] == ["F-010", "F-011"]
    assert load_list(path, "feature").tasks[2].dependencies == ("F-010", "F-007")


def test_the_rest_of_the_file_stays_and_its_layout_is_followed(path):
    head = '\ufeff{\r\n\t"Features": [\r\n\t\t{"id": "F-1",   "title": "é"}'.encode()
    tail = b'\r\n\t],\r\n\t"x": 1.0\r\n}'
    path.write_bytes(head + tail)

    append(path, {"title": "A"})

    content = path.read_bytes()
    assert content.startswith(head + b',\r\n\t\t{\r\n\t\t\t"id": "F-002",\r\n')
    assert content.endswith(b"\r\n\t\t}" + tail)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ({"title": "B", "dependencies": ["F-404"]}, "F-404, which is not listed"),
        ({"title": " "}, "has no title"),
        ({"id": "a", "title": "B"}, "Two of the new tasks"),
    ],
)
def test_one_faulty_task_keeps_all_out(path, faulty, message):
    before = path.read_bytes()
    with pytest.raises(PrizmError, match=message):
        append(path, {"id": "A", "title": "A"}, faulty)
    assert path.read_bytes() == before


def test_tasks_added_at_once_to_a_new_list_are_all_kept(tmp_path):
    path = tmp_path / "plans" / "list.json"
    titles = [f"Task {number}" for number in range(8)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda title: append(path, {"title": title}), titles))

    tasks = load_list(path, "feature").tasks
    assert sorted(task.title for task in tasks) == titles
    assert len({task.id for task in tasks}) == 8


def test_a_run_sees_a_task_added_while_it_waited_to_write_a_status(project, path, monkeypatch):
    running = board.Board(Store(Repository.find(project.root)), path, "feature", None)
    write_statuses = board.write_statuses

    def after_an_addition(*args):
        append(path, {"title": "New"})
        return write_statuses(*args)

    monkeypatch.setattr(board, "write_statuses", after_an_addition)
    running.mark("F-007", "Old", "completed", None)
    running.write(now=True)

    assert running.reload_if_edited()
    assert [task.status for task in running.tasks.tasks] == ["completed", "pending"]
