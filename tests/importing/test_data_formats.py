import json

import pytest

from prizm.errors import PrizmError


def test_task_master_keeps_text_statuses_subtasks_and_dependencies(imports):
    subtasks = [
        {"id": 1, "title": "Form", "status": "done"},
        {"id": 2, "title": "Submit", "dependencies": [1, "2.1"]},
        "Polish",
    ]
    tasks = [
        {"id": 1, "title": "Setup", "status": "done"},
        {"id": "2", "title": "Users", "status": "in-progress", "subtasks": ["Table"]},
        {
            "id": 3,
            "title": "Login",
            "description": "Sign in.",
            "details": "Use cookies.",
            "testStrategy": "Try a wrong password.",
            "priority": "high",
            "dependencies": ["1", 9],
            "subtasks": subtasks,
        },
        {"id": 4, "title": "SSO", "status": "deferred"},
        {"id": 5, "title": "Audit", "status": "pondering", "dependencies": [4]},
    ]

    imports("tasks.json", {"tasks": tasks})

    assert imports.statuses() == {
        "Setup": "completed",
        "Users": "pending",
        "Login": "pending",
        "SSO": "skipped",
        "Audit": "pending",
    }
    assert imports.needs() == {"Login": ["Setup", "Users"], "Audit": ["SSO"]}
    assert imports.parts("Login") == [
        ("Form", "completed"),
        ("Submit", "pending"),
        ("Polish", "pending"),
    ]
    login = imports.task("Login").fields
    assert login["sub_features"][1]["dependencies"] == ["F-003-A"]
    assert (login["priority"], login["imported_from"]["id"]) == ("high", "3")
    for text in ("Sign in.", "Use cookies.", "Try a wrong password.", "where it is 3", "Polish"):
        assert imports.brief("Login").count(text) == 1
    for case in ("lacks were left out: 3 on 9", "5 (pondering)", "as skipped: 4", "for it: 5"):
        assert case in imports.notes


def test_task_master_tags_are_separate_lists(imports):
    tagged = {tag: {"tasks": [{"id": 1, "title": "Start"}]} for tag in ("master", "Next")}

    assert imports("tasks.json", tagged) == ["Start"]
    assert "--tag: Next (1 task)" in imports.notes
    assert imports("tasks.json", tag="next") == ["Start"]
    assert imports("tasks.json", tag="Next") == []
    with pytest.raises(PrizmError, match=r"(?s)no tag later.*master, Next"):
        imports("tasks.json", tag="later")


def test_subtasks_that_cross_both_ways_do_not_make_the_list_unrunnable(imports):
    def task(own, other):
        parts = [{"id": 1, "title": "a"}, {"id": 2, "title": "b", "dependencies": [f"{other}.1"]}]
        return {"id": own, "title": f"Task {own}", "subtasks": parts}

    imports("tasks.json", {"tasks": [task(1, 2), task(2, 1)]})

    assert imports.needs() == {"Task 2": ["Task 1"]}
    assert "to avoid a cycle: 1 on 2" in imports.notes


def test_tasks_that_share_an_id_are_all_imported(imports):
    tasks = [{"id": 1, "title": "A"}, {"id": 1, "title": "B"}]
    tasks.append({"id": 2, "title": "C", "dependencies": [1]})

    assert imports("tasks.json", {"tasks": tasks}) == ["A", "B", "C"]
    assert imports.needs() == {"C": ["A", "B"]}
    assert "Ids that several tasks have" in imports.notes


def test_ralph_runs_open_stories_in_order_of_priority(imports):
    stories = [
        {"id": "US-1", "title": "Last", "priority": 10, "acceptanceCriteria": ["Total shown"]},
        {"id": "US-2", "title": "Done", "priority": 2, "passes": True},
        {"id": "US-3", "title": "First", "priority": 1, "passes": "False"},
    ]

    added = imports("prd.json", {"branchName": "cart", "userStories": stories, "bugs": ["Crash"]})

    assert added == ["First", "Done", "Last"]
    assert imports.needs() == {"Last": ["First"]}
    assert imports.task("Last").fields["acceptance_criteria"] == ["Total shown"]
    assert "--onto: cart" in imports.notes
    assert "Other lists in the file were left out: bugs (1)" in imports.notes


def test_a_ralph_fork_with_dependencies_is_ordered_by_them_alone(imports):
    stories = [{"id": name, "title": name} for name in "ABC"]
    stories[2] |= {"dependsOn": ["a"], "completionCriteria": ["make check"]}

    imports("prd.json", {"userStories": stories})

    assert imports.needs() == {"C": ["A"]}
    assert "make check" in imports.brief("C")
    assert "runs only its own checks: C" in imports.notes


RALPHY = """\
tasks:
  - {title: Deploy, parallel_group: 10}
  - {title: No, parallel_group: 2, details: "- [ ] a box in the text"}
  - {title: 1.10, parallel_group: 2}
  - {title: Old, parallel_group: 1, completed: yes}
  - {title: Setup}
"""


@pytest.mark.parametrize("name", ["tasks.yaml", "tasks"])
def test_ralphy_groups_run_together_in_rising_order(imports, name):
    assert imports(name, RALPHY) == ["Deploy", "No", "1.10", "Old", "Setup"]
    assert imports.needs() == {"No": ["Setup"], "1.10": ["Setup"], "Deploy": ["1.10", "No"]}


def test_ralphy_phases_and_ids_keep_their_order(imports):
    phases = [{"name": "One", "tasks": ["A"]}, {"name": "Two", "tasks": ["B"]}]
    imports("phases.json", {"phases": phases})
    imports("ids.yaml", "tasks:\n- {id: 1, title: C}\n- {id: 2, title: D}\n")

    assert imports.needs() == {"B": ["A"], "D": ["C"]}


def test_wide_groups_stay_in_order_without_an_edge_for_every_pair(imports):
    tasks = [{"title": f"T{n}", "parallel_group": n // 50} for n in range(100)]

    imports("tasks.json", {"tasks": tasks})

    needs = imports.needs()
    assert needs.pop("T50") == sorted(f"T{n}" for n in range(50))
    assert needs == {f"T{n}": ["T50"] for n in range(51, 100)}


def test_beads_epics_give_way_to_their_children(imports):
    def issue(name, *links, **fields):
        links = [{"depends_on_id": target, "type": kind} for kind, target in links]
        return json.dumps({"id": name, "title": name, "dependencies": links, **fields})

    lines = [
        issue("after", ("blocks", "epic"), ("related", "base"), priority=0),
        issue("epic", ("blocks", "base"), issue_type="epic", description="The whole cart."),
        issue("child", ("parent-child", "epic"), ("waits-for", "old")),
        "",
        issue("base", status="in_progress", priority=4),
        issue("old", status="closed"),
        issue("gone", status="tombstone"),
        json.dumps({"_type": "memory", "key": "tip"}),
    ]

    assert imports("issues.jsonl", "\n".join(lines)) == ["after", "epic", "child", "base", "old"]
    assert imports.needs() == {"after": ["child"], "epic": ["base"], "child": ["base"]}
    assert imports.task("epic").status == "split"
    assert [imports.task(it).fields["priority"] for it in ("after", "base")] == ["critical", "low"]
    assert "The whole cart." in imports.brief("child")
    assert "gone (deleted), tip (memory)" in imports.notes
    assert "child waits-for old" in imports.notes


@pytest.mark.parametrize(
    ("body", "needs"),
    [
        ("Depends on #1", ["One"]),
        ("**BLOCKED BY:** #1 and https://github.com/o/r/issues/2", ["One", "Two"]),
        ("## Dependencies\r\n- [ ] #1 the schema\r\n- #2", ["One", "Two"]),
        ("This does not depend on #1. See #2.", None),
        ("Depends on other/repository#1", None),
    ],
)
def test_github_dependencies_are_read_from_the_body(imports, body, needs):
    issues = [
        {"number": n, "title": title, "state": "OPEN", "url": f"https://github.com/o/r/issues/{n}"}
        for n, title in enumerate(["One", "Two", "Three"], 1)
    ]
    issues[2]["body"] = body

    imports("issues.json", issues)

    assert imports.needs().get("Three") == needs


def test_github_tells_finished_from_abandoned_and_warns_of_a_cut_list(imports):
    issues = [{"number": n, "title": f"I{n}", "state": "OPEN"} for n in range(30)]
    issues[0] |= {"state": "CLOSED", "stateReason": "COMPLETED"}
    issues[1] |= {"state": "CLOSED", "stateReason": "NOT_PLANNED"}
    issues[2] |= {"labels": [{"name": "ready", "color": "fff"}]}

    imports("issues.json", issues)

    assert list(imports.statuses().values())[:3] == ["completed", "skipped", "pending"]
    assert "labels: ready" in imports.brief("I2")
    assert "--limit" in imports.notes


def test_pasted_and_exported_spellings_mean_the_same(imports):
    first = {"id": 1.0, "title": "A", "status": "\uff44\uff4f\uff4e\uff45"}
    imports("t.json", {"tasks": [first, {"id": 2, "title": "B", "dependencies": ["1"]}]})
    imports("t.yaml", 'tasks:\n- title:\xa0"Step: C"\n  details: D\n')

    assert imports.statuses() == {"A": "completed", "B": "pending", "Step: C": "pending"}
    assert imports.needs() == {"B": ["A"]}


def test_a_long_title_loses_no_word_and_control_characters_go(imports):
    title = "word " * 600 + "end"

    (short,) = imports("t.json", {"tasks": [{"title": title, "description": "\x1b[31mRed\x00"}]})

    assert len(short) <= 200
    assert imports.task(short).fields["description"] == f"{title}\n\nRed"


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
CYCLE = [{"id": n, "title": "T", "dependencies": [3 - n]} for n in (1, 2)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.md", " \n", "Found no tasks"),
        ("a.md", "# Notes\n\n- Add cart\n", "Found no tasks"),
        ("a.json", {"name": "a package"}, "Found no tasks"),
        ("a.json", '{"tasks": [{"title": "A"},]}', "not valid JSON"),
        ("a.jsonl", '{"id": "a", "title": "A"}\n{"id": \n', "a.jsonl:2 is not valid JSON"),
        ("a.json", {"tasks": [{"id": 1, "title": "A"}, {"id": 2}]}, "entry 2 has no title"),
        ("a.json", {"tasks": CYCLE}, "1 .* 2 .* 1"),
        ("a.json", {"userStories": [{"title": "A", "passes": "maybe"}]}, 'passes "maybe"'),
        ("a.json", {"userStories": {"title": "A"}}, "not a list"),
        ("a.json", {"features": []}, "needs no import"),
        ("a.yaml", "tasks:\n- title: A\n  title: B\n", '"title" twice'),
        ("a.yaml", "tasks:\n- title: Fix: this\n", "line 2"),
        ("a.yaml", "tasks:\n- title: !!bool A\n", "has the tag"),
        pytest.param("a.yaml", LAUGHS, "over the limit", id="aliases"),
        pytest.param("a.yaml", "[" * 100, "deeper than", id="depth"),
        pytest.param("a.json", {"tasks": ["A"] * 20_001}, "limit is 20,000", id="count"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause_and_nothing_is_written(
    imports, name, content, message
):
    with pytest.raises(PrizmError, match=message):
        imports(name, content)
    assert not imports.list.exists()
