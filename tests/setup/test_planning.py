"""`prizm plan`."""

import json
import os
import pty
import subprocess

import pytest

from prizm.backlog.lists import load_list
from prizm.project.brief import BRIEF, founding_files
from prizm.project.docs import guidance, problems
from prizm.repo.repository import Repository
from prizm.runner.errand import Refused
from prizm.runner.planning import Planner
from support.project import FEATURE_LIST, PRIZM, always, answers, fails

ROOT_DOC = ".prizmkit/prizm-docs/root.prizm"


def task(number, **more):
    return {
        "id": f"N{number}",
        "title": f"Part {number}",
        "description": f"Build part {number}.",
        "acceptance_criteria": [f"Part {number} works."],
        "complexity": "low",
        **more,
    }


def features(project):
    return json.loads(project.read(FEATURE_LIST))["features"]


def test_a_question_a_draft_and_acceptance_each_take_one_command(project):
    project.list_features({"title": "Log in"})
    before = project.read(FEATURE_LIST)
    tasks = [task(1, dependencies=["F-001"]), task(2, dependencies=["N1"], complexity="high")]
    meddling = {"write": {"app.txt": "edited\n", FEATURE_LIST: "{}"}}
    project.agent.script(backlog=[answers(question="Per user?"), answers(tasks=tasks) | meddling])

    assert "Per user?" in project.prizm("plan", "feature", "Rate limits", exits=1).stdout
    assert "Per user?" in project.prizm("plan", "feature", "--accept", exits=2).stderr
    shown = project.prizm("plan", "feature", "--answer", "Per key", exits=1).stdout

    assert "F-003  Part 2  (medium priority, high complexity, after F-002)" in shown
    assert "Part 2 works." in shown
    assert project.read(FEATURE_LIST) == before
    project.prizm("plan", "feature", "--accept")
    assert [it.get("dependencies") for it in features(project)] == [None, ["F-001"], ["F-002"]]
    assert features(project)[2]["estimated_complexity"] == "high"
    assert project.git("status", "--porcelain") == "?? .prizmkit/"
    first, second = project.agent.requests()
    assert "F-001 pending: Log in" in first["prompt"]
    assert second["session"] and "Per key" in second["prompt"] and "Rate" not in second["prompt"]
    assert "No feature plan" in project.prizm("plan", "feature", "--accept", exits=2).stderr


def test_at_a_terminal_it_asks_revises_and_adds(project):
    plans = [answers(tasks=[task(1), task(2)]), answers(tasks=[task(1)])]
    project.agent.script(backlog=[answers(question="Per user?"), *plans])
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv = [PRIZM, "plan", "feature", "Rate limits"]
    project.started.append(subprocess.Popen(argv, cwd=project.root, env=project.env, **streams))
    os.close(theirs)

    for awaited, typed in ((b"Your answer", b"no\n"), (b"Add these", b"Less\n"), (b"Add", b"y\n")):
        shown = b""
        while awaited not in shown:
            shown += os.read(ours, 65536)
        os.write(ours, typed)

    assert project.started[0].wait(60) == 0
    os.close(ours)
    assert [it["title"] for it in features(project)] == ["Part 1"]
    assert [it["prompt"].split("\n")[1] for it in project.agent.requests()[1:]] == ["no", "Less"]


def test_a_limit_is_waited_out_and_a_lost_conversation_is_told_everything(project):
    stumbles = [fails("rate_limit", retry_after=0)] * 3 + [fails("session_lost")]
    project.agent.script(backlog=[answers(question="Who?"), *stumbles, answers(tasks=[task(1)])])
    project.prizm("plan", "feature", "Rate limits", exits=1)

    project.prizm("plan", "feature", "--answer", "Per key", "--yes")

    last = project.agent.requests()[-1]
    assert last["session"] is None
    assert all(words in last["prompt"] for words in ("Rate limits", "Who?", "Per key"))


def test_a_plan_that_stays_invalid_writes_nothing(project):
    project.agent.script(backlog=always(answers(tasks=[task(1, dependencies=["N1"])])))

    project.prizm("plan", "feature", "Rate limits", "--yes", exits=1)

    assert len(project.agent.requests()) == 3
    assert "cannot be put in order" in project.agent.prompt_of("backlog")
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("tasks", "fault"),
    [
        ([task(1, acceptance_criteria=[])], "may not be empty"),
        ([task(1, acceptance_criteria=[" "])], "may not be empty"),
        ([task(1, complexity="huge")], "huge"),
        ([task(1, dependencies=["F-009"])], "F-009, which is not listed"),
        ([task(1), task(2, id="N1")], "have the id N1"),
        ([task(1, id="f-001")], "id of a listed task"),
        ([task(1, title="LOG IN")], "already the title of F-001"),
        ("none", "Expected `array`"),
    ],
)
def test_faults_of_a_plan(project, tasks, fault):
    project.list_features({"title": "Log in"})

    with pytest.raises(Refused, match=fault):
        Planner(Repository.find(project.root), "feature").preview({"tasks": tasks})


def test_a_log_becomes_a_bug_list_without_its_secrets(project):
    key = "ghp_" + "k3Jd8Qw1Zx7Lm2Vb9Rt4Yh6Np0Sc5Fg8Ae1U"
    (log := project.tmp / "ci.log").write_text(f"\ufeff\x1b[31mKeyError: sku\r\nusing {key}\r\n")
    bug = task(1, priority="critical", error_message=f"KeyError {key}", reproduction_steps=["Scan"])
    project.agent.script(backlog=answers(tasks=[bug]))

    project.prizm("plan", "bugfix", "--from", str(log), "--yes")

    written = project.read(".prizmkit/plans/bug-fix-list.json")
    (entry,) = json.loads(written)["bugs"]
    assert (entry["id"], entry["severity"]) == ("B-001", "critical")
    assert entry["error_source"]["reproduction_steps"] == ["Scan"]
    assert "wants:\nKeyError: sku\nusing" in project.agent.prompt_of("backlog")
    assert key not in written + project.agent.prompt_of("backlog")


def test_a_conversation_plans_without_another_agent(project):
    told = project.prizm("plan", "refactor", "Split the shelf", "--here").stdout
    fields = json.loads(told.splitlines()[-1])["properties"]["tasks"]["items"]["properties"]
    assert {"title", "description", "type"} <= fields.keys()
    submit = ("plan", "refactor", "--submit")
    project.prizm(*submit, stdin=json.dumps({"tasks": [task(1)]}), exits=2)

    project.prizm(*submit, stdin=json.dumps({"tasks": [task(1, type="extract", files=["a.py"])]}))
    assert not (project.root / ".prizmkit").exists()
    project.prizm("plan", "refactor", "--accept")

    (listed,) = load_list(project.root / ".prizmkit/plans/refactor-list.json", "refactor").tasks
    assert (listed.id, listed.fields["scope"]["files"]) == ("R-001", ["a.py"])
    assert project.agent.requests() == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "takes one of"), ("Brief".encode("utf-16"), "not UTF-8"), (b"a" * 600_000, "limit")],
    ids=["empty", "utf-16", "huge"],
)
def test_unusable_input_starts_nothing(project, content, cause):
    (source := project.tmp / "brief").write_bytes(content)

    assert cause in project.prizm("plan", "app", "--from", str(source), exits=2).stderr
    assert project.agent.requests() == []


def test_an_apps_rules_are_added_to_what_the_root_doc_has(project):
    own = "PRIZM_VERSION: 4\r\nPROJECT: p\r\nLANG: Go\r\nRULES:\r\n- MUST: a\r\nMODULE_INDEX:"
    project.write({ROOT_DOC: own, BRIEF: "# Project Brief\n[x] Scan -> scan/"})
    plan = {"language": "C", "ideas": ["Scan", "Share"], "decisions": ["SQLite,\nas it is small"]}

    files = founding_files(project.root, rules=["MUST: a", "NEVER: b"], **plan)

    assert files[BRIEF] == "# Project Brief\n[x] Scan -> scan/\n[ ] Share\n"
    assert files[ROOT_DOC].startswith(own.replace("MODULE", "- NEVER: b\r\nMODULE"))
    project.write(files)
    assert problems(project.root, [ROOT_DOC]) == []
    assert "Decision: SQLite, as it is small" in guidance(project.root, [], 1000).text
    with pytest.raises(ValueError, match="room for only"):
        founding_files(project.root, rules=[f"MUST: {n}" * 9 for n in range(99)], **plan)
