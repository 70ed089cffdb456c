import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.backlog.lists import load_list
from prizm.backlog.writeback import StatusChange, write_statuses
from prizm.errors import PrizmError

LIST = """\
{ "mine": {"features": [1.50, 1e3]},
  "features": [
    {"id":"F-1", "Status" : "PENDING", "title":"caf\\u00e9 店", "x": {"status": "pending"}},
    null,
    {
      "id": "F-2",
      "title": "Two"
    }
  ]}"""
FIRST_DONE = {"F-1": StatusChange("café 店", "completed")}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "list.json").write_text(LIST)
    return tmp_path / "list.json"


def test_only_the_changed_values_differ(path):
    write_statuses(path, "feature", {**FIRST_DONE, "F-2": StatusChange("Two", "failed", ["né"])})
    assert path.read_text() == LIST.replace('"PENDING"', '"completed"').replace(
        '"Two"',
        '"Two",\n      "status": "failed",\n      "completion_notes": [\n        "né"\n      ]',
    )


def test_a_link_and_a_mode_are_kept_and_nothing_is_left_behind(path, tmp_path):
    path.chmod(0o640)
    (link := tmp_path / "link.json").symlink_to(path.name)
    write_statuses(link, "feature", FIRST_DONE)
    assert link.is_symlink()
    assert '"completed"' in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["link.json", "list.json"]


def test_nothing_is_written_for_a_task_that_is_unchanged_retitled_or_gone(path):
    inode = path.stat().st_ino
    changes = {
        "F-1": StatusChange("café 店", "pending", []),
        "F-2": StatusChange("An earlier title", "completed"),
        "F-3": StatusChange("Gone", "completed"),
    }
    write_statuses(path, "feature", changes)
    assert (path.stat().st_ino, path.read_text()) == (inode, LIST)


@pytest.mark.parametrize("text", [LIST[:-9], "", LIST.replace('"Two"', '""')], ids=range(3))
def test_a_list_in_the_middle_of_an_edit_is_left_alone(path, text):
    path.write_text(text)
    with pytest.raises(PrizmError, match=r"list\.json"):
        write_statuses(path, "feature", FIRST_DONE)
    assert path.read_text() == text


def test_a_save_during_the_write_is_kept(path, monkeypatch):
    edited = LIST.replace("Two", "Deux")
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text(edited))
    write_statuses(path, "feature", FIRST_DONE)
    assert path.read_text() == edited.replace('"PENDING"', '"completed"')
    assert os.listdir(path.parent) == ["list.json"]


def test_writers_at_the_same_time_lose_no_status(load):
    ids = [f"F-{number}" for number in range(24)]
    path = load(*({"id": name} for name in ids)).path

    def complete(name):
        write_statuses(path, "feature", {name: StatusChange(name, "completed")})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(complete, ids))
    assert {task.status for task in load_list(path, "feature").tasks} == {"completed"}


TEXT = st.text('a"\\{}[],: é中\n', max_size=6)
NOTES = st.lists(TEXT, min_size=1, max_size=2)
FIELDS = st.fixed_dictionaries(
    {}, optional={"status": st.just("pending"), "completion_notes": NOTES, "other": TEXT}
)


@given(
    st.lists(st.tuples(FIELDS, st.booleans(), st.none() | NOTES), max_size=4),
    st.sampled_from([None, 0, 2, 4, "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_the_result_is_what_the_same_editor_would_have_saved(path, rows, indent, newline, encoding):
    def saved(tasks):
        text = json.dumps({"bugs": tasks, "after": "}"}, indent=indent, ensure_ascii=False)
        return text.replace("\n", newline).encode(encoding)

    before, after, changes = [], [], {}
    for number, (fields, changed, notes) in enumerate(rows):
        before.append({"id": f"B-{number}", "title": "Bug", **fields})
        after.append(dict(before[-1]))
        if changed:
            changes[f"B-{number}"] = StatusChange("Bug", "completed", notes)
            after[-1] |= {"status": "completed"} | ({"completion_notes": notes} if notes else {})
    path.write_bytes(saved(before))
    write_statuses(path, "bugfix", changes)
    assert path.read_bytes() == saved(after)
