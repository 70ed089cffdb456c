import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.backlog.document import MAX_MIB, MAX_TASKS
from prizm.backlog.graph import validate
from prizm.backlog.lists import default_path, load_list
from prizm.backlog.selection import select
from prizm.errors import PrizmError


def test_the_oldest_location_is_used_only_when_it_is_the_only_one(tmp_path):
    usual = tmp_path / ".prizmkit/plans/bug-fix-list.json"
    assert default_path(tmp_path, "bugfix") == usual
    (tmp_path / "bug-fix-list.json").touch()
    assert default_path(tmp_path, "bugfix") == tmp_path / "bug-fix-list.json"
    usual.parent.mkdir(parents=True)
    usual.touch()
    assert default_path(tmp_path, "bugfix") == usual


def test_a_list_typed_by_hand_on_windows_means_what_a_clean_one_does(tmp_path):
    tasks = [
        {"ID": " F-001 ", "Title": "添加 item", "Status": "In Progress", "priority": "HIGH"},
        {},
        {"id": "F-002", "title": "List", "priority": "2", "estimatedComplexity": "Low"},
        {"id": "F-003", "title": "Scan", "dependencies": "f-001, F-002,F-001", "model": " big "},
    ]
    text = json.dumps({"Features": tasks}, indent=2, ensure_ascii=False)
    (tmp_path / "list.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert [
        (task.id, task.title, task.status, task.priority, task.size, task.dependencies, task.model)
        for task in load_list(tmp_path / "list.json", "feature").tasks
    ] == [
        ("F-001", "添加 item", "in_progress", 1, 2, (), None),
        ("F-002", "List", "pending", 2, 1, (), None),
        ("F-003", "Scan", "pending", 2, 2, ("F-001", "F-002"), "big"),
    ]


def test_bugs_fall_back_on_severity_and_keep_their_older_statuses(load):
    bugs = load(
        {"id": "B-1", "severity": "critical", "priority": "low", "status": "Triaging"},
        {"id": "B-2", "severity": "Critical", "status": "needs_info"},
        kind="bugfix",
    )
    assert [(bug.priority, bug.status) for bug in bugs.tasks] == [
        (3, "in_progress"),
        (0, "needs_info"),
    ]


def test_a_task_without_a_number_does_not_jump_a_numbered_queue(load):
    tasks = load({"id": "A"}, {"id": "B", "priority": 10}, {"id": "C", "priority": 9}).tasks
    assert [task.id for task in sorted(tasks, key=lambda task: task.priority)] == ["C", "B", "A"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": "done"}, 'task F-2 has the status "done"'),
        ({"status": False}, "task F-2 has the status false"),
        ({"priority": "soon"}, 'task F-2 has the priority "soon"'),
        ({"title": " "}, "task F-2 has no title"),
        ({"dependencies": [{"id": "F-1"}]}, "task F-2 has the dependency"),
        ({"model": "--help"}, "task F-2 has the model"),
        ({"status": "pending", "Status": "completed"}, '"status" twice in task "F-2"'),
        ({"id": None}, "task number 2 has no id"),
        ({"id": "f-1"}, "F-1 and f-1 differ only in letter case"),
        *(
            ({"id": name}, "task number 2 has the id")
            for name in ("../x", "a/b", "a b", "-f", ".", "a..b", "a.", "a.lock", "é", "x" * 65)
        ),
    ],
)
def test_a_fault_names_the_file_and_the_task(load, fields, expected):
    with pytest.raises(PrizmError, match=rf"list\.json.*{expected}"):
        load({"id": "F-1"}, {"id": "F-2", **fields})


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"bugs": []}', "is a bugfix list, not a feature list"),
        (b"[]", 'no "features" array'),
        (b'{"features": [\n{"id": "a" "title": "b"}]}', "not valid JSON.*line 2"),
        (b'{"features": [], "features": []}', '"features" twice'),
        ('{"features": []}'.encode("utf-16"), "not UTF-8"),
        (b"[" * 200_000, "not valid JSON"),
        (json.dumps({"features": [1] * (MAX_TASKS + 1)}).encode(), "the limit is 20,000"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_such_a_list_is_refused(tmp_path, content, expected):
    (tmp_path / "list.json").write_bytes(content)
    with pytest.raises(PrizmError, match=expected):
        load_list(tmp_path / "list.json", "feature")


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "list.json"
    with pytest.raises(PrizmError, match="No such file"):
        load_list(path, "feature")
    path.touch()
    os.truncate(path, MAX_MIB * 2**20 + 1)
    with pytest.raises(PrizmError, match="over the limit"):
        load_list(path, "feature")


def test_a_brief_has_all_that_bears_on_the_work_and_no_bookkeeping(load):
    listed = load(
        {"id": "R-1", "title": "Extract", "completion_notes": ["see units.py"]},
        {
            "id": "R-2",
            "description": "Use \x1b[31mgrams.",
            "priority": "high",
            "dependencies": ["R-1"],
            "scope": {"files": ["a.py", "b.py"], "modules": []},
            "behavior_preservation": {"existing_tests": False},
            "acceptance_criteria": ["Same totals", "No ounces\nanywhere"],
            "user_context": [],
            "ticket": 7,
        },
        kind="refactor",
        global_context={"language": "Python"},
    )
    assert listed.brief(listed.tasks[1]).description == (
        "Use grams.\n\n"
        "Acceptance criteria:\n- Same totals\n- No ounces\n  anywhere\n\n"
        "Scope:\n- files: a.py; b.py\n\n"
        "Behavior preservation:\n- existing_tests: no\n\n"
        "Ticket: 7\n\n"
        "Project context:\n- language: Python\n\n"
        "Notes from the tasks that this builds on:\n- R-1 (Extract): see units.py"
    )
    assert listed.brief(listed.tasks[1], {"R-1": ["moved"]}).description.endswith("): moved")


def test_the_parts_of_a_split_task_take_its_place(load):
    listed = load(
        {"id": "F-1"},
        {"id": "F-2", "status": "split", "dependencies": ["F-1"], "description": "The whole"},
        {"id": "F-2-A", "dependencies": ["F-2"]},
        {"id": "F-2-B", "dependencies": ["F-2-A"]},
        {"id": "F-3", "dependencies": ["F-2"]},
        {"id": "F-4", "status": "split"},
        {"id": "F-5", "dependencies": ["F-4"]},
    )
    validate(listed.tasks)
    assert {task.id: task.dependencies for task in listed.tasks[2:]} == {
        "F-2-A": ("F-1",),
        "F-2-B": ("F-2-A", "F-1"),
        "F-3": ("F-2-A", "F-2-B"),
        "F-4": (),
        "F-5": ("F-4",),
    }
    assert "The whole" in listed.brief(listed.by_id["F-2-A"]).description
    assert select(listed.tasks, "F-2") == {"F-2", "F-2-A", "F-2-B"}


def test_depending_on_a_sub_feature_means_depending_on_its_feature(load):
    listed = load(
        {"id": "F-1", "sub_features": [{"id": "F-1-A", "title": "Upload"}]},
        {"id": "F-2", "dependencies": ["f-1-a"]},
    )
    assert listed.tasks[1].dependencies == ("F-1",)
    assert "Upload" in listed.brief(listed.tasks[0]).description


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    max_leaves=3,
)
KEYS = ["id", "title", "status", "priority", "severity", "complexity", "dependencies", "model"]


@given(st.sampled_from([*KEYS, "description", "sub_features", "completion_notes"]), VALUES)
def test_any_value_in_any_field_loads_or_is_refused_by_name(load, key, value):
    try:
        listed = load({"id": "F-1", key: value}, {"id": "F-2", "dependencies": ["F-1", "F-9"]})
    except PrizmError as error:
        assert key in KEYS
        assert "list.json: task" in error.cause
    else:
        assert all(listed.brief(task).description for task in listed.tasks)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("f-001, F-005 : F-1000,", {"F-001", "F-005", "F-005-A", "F-999", "F-1000"}),
        ("F-001:F-005", {"F-001", "F-002", "F-005"}),
        ("F-002:F-002", {"F-002"}),
        ("F-003", "no task F-003"),
        ("F-005:F-001", "use F-001:F-005"),
        ("F-001:", "not an id or a range"),
        (" , ", "names no task"),
    ],
)
def test_selecting_by_id_and_range(load, selection, expected):
    ids = ("F-1000", "F-001", "F-005", "F-005-A", "F-002", "F-999")
    tasks = load(*({"id": name} for name in ids)).tasks
    if isinstance(expected, set):
        assert select(tasks, selection) == expected
    else:
        with pytest.raises(PrizmError, match=expected):
            select(tasks, selection)
