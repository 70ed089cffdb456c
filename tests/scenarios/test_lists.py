import json
import re
import time
from itertools import pairwise

from support.project import (
    CLEAN_PATH,
    FEATURE_LIST,
    always,
    answers,
    fails,
    runs,
    wait_until,
    writes,
)


def last_line(done):
    return done.stdout.splitlines()[-1]


def waits_for(path, **more):
    return runs(f"while [ ! -e '{path}' ]; do sleep 0.05; done; echo done > {{id}}.txt", **more)


def test_a_list_lands_in_dependency_order_and_is_written_back(project):
    project.list_features({"dependencies": ["F-002"], "owner": "kept"}, {}, {"status": "completed"})

    done = project.prizm("feature", "run")

    assert last_line(done) == "processed=2 completed=True stopped_reason=completed"
    assert project.landed() == ["F-002", "F-001"]
    assert project.agent.steps("F-001") == CLEAN_PATH
    assert "Did the implement." in project.agent.requests("plan", "F-001")[0]["prompt"]
    assert project.listed_statuses() == ["completed"] * 3
    assert json.loads(project.read(FEATURE_LIST))["features"][0]["owner"] == "kept"
    assert project.task_worktrees() == []
    assert last_line(project.prizm("feature", "run")).startswith("processed=0 completed=True")


def test_a_dry_run_shows_the_order_and_starts_nothing(project):
    project.list_features(
        {"priority": "low"},
        {"estimated_complexity": "low"},
        {"estimated_complexity": "high"},
        {"priority": "high"},
    )

    done = project.prizm("feature", "run", "--dry-run")

    assert [line[:5] for line in done.stdout.splitlines()[:4]] == [
        "F-004",
        "F-003",
        "F-002",
        "F-001",
    ]
    assert project.agent.requests() == []
    assert project.listed_statuses() == ["pending"] * 4


def test_a_cycle_is_named_before_anything_starts(project):
    project.list_features({}, {"dependencies": ["F-003"]}, {"dependencies": ["F-002"]})

    done = project.prizm("feature", "run", exits=2)

    assert "F-002" in done.stderr and "cycle" in done.stderr
    assert project.agent.requests() == []


def test_a_task_starts_once_its_dependency_lands_while_others_still_work(project):
    project.list_features({}, {}, {"dependencies": ["F-002"]})
    signal = project.tmp / "third-started"
    project.agent.script(
        {
            "F-001:implement": waits_for(signal),
            "F-003:implement": runs(f"test -e F-002.txt && touch '{signal}' F-003.txt"),
        }
    )

    project.prizm("feature", "run", "--quick", "--jobs", "2")

    assert sorted(project.landed()) == ["F-001", "F-002", "F-003"]


def test_no_more_agents_work_than_jobs_allows(project):
    project.list_features(*[{}] * 5)
    working = project.tmp / "working"
    working.mkdir()
    count = f"touch '{working}/{{id}}'; sleep 0.3; ls '{working}' | wc -l > {{id}}.txt"
    project.agent.script(implement=runs(f"{count}; rm '{working}/{{id}}'"))

    project.prizm("feature", "run", "--quick", "--jobs", "2")

    assert max(int(project.read(f"F-00{n}.txt")) for n in range(1, 6)) <= 2


def test_a_failure_skips_only_its_dependents_until_it_is_unskipped(project):
    project.list_features({}, {"dependencies": ["F-001"]}, {})
    project.agent.script({"F-001:implement": always({})})

    done = project.prizm("feature", "run", "--quick", exits=1)

    assert last_line(done) == "processed=2 completed=False stopped_reason=incomplete"
    assert [it["status"] for it in project.statuses()] == ["failed", "skipped", "completed"]
    assert project.listed_statuses() == ["failed", "auto_skipped", "completed"]
    project.agent.script()
    assert last_line(project.prizm("feature", "run", exits=1)).startswith("processed=0")

    project.prizm("feature", "unskip", "F-001")
    project.prizm("feature", "run", "--quick")

    assert project.landed() == ["F-003", "F-001", "F-002"]


def test_a_completed_task_reruns_only_after_a_reset_or_under_a_new_title(project):
    project.list_features({})
    project.agent.script(implement=always(writes("attempt-{n}.txt", "done\n")))
    project.prizm("feature", "run", "--quick")

    project.list_features({})
    project.prizm("feature", "run", "--quick")
    assert (project.landed(), project.listed_statuses()) == (["F-001"], ["completed"])

    project.prizm("feature", "reset", "F-001")
    project.prizm("feature", "run", "--quick")
    project.list_features({"title": "Something else"})
    assert project.status("F-001")["status"] == "pending"
    project.prizm("feature", "run", "--quick")
    assert project.landed() == ["F-001"] * 3


def test_a_selection_runs_only_those_tasks(project):
    project.list_features({}, {}, {}, {})

    done = project.prizm("feature", "run", "--quick", "--features", "f-002:F-003")

    assert sorted(project.landed()) == ["F-002", "F-003"]
    assert last_line(done) == "processed=2 completed=True stopped_reason=completed"


def test_a_run_takes_up_answers_and_edits_to_the_list_and_refuses_a_second_runner(project):
    project.list_features({}, {})
    go = project.tmp / "go"
    project.agent.script(
        {"F-001:implement": answers(question="Which colour?"), "F-002:implement": waits_for(go)}
    )
    runner = project.start("feature", "run", "--quick")
    wait_until(lambda: project.status("F-001")["status"] == "blocked")

    assert "Another" in project.prizm("feature", "run", exits=2).stderr
    assert "another process" in project.prizm("resume", "F-002", exits=2).stderr
    project.prizm("answer", "F-001", "Blue")
    wait_until(lambda: project.listed_statuses()[0] == "completed")
    edited = json.loads(project.read(FEATURE_LIST))
    edited["features"].append({"id": "F-003", "title": "Added meanwhile", "status": "pending"})
    project.write({FEATURE_LIST: json.dumps(edited)})
    wait_until(lambda: "F-003" in project.landed())
    go.touch()

    assert runner.wait() == 0
    assert project.landed() == ["F-001", "F-003", "F-002"]
    assert project.listed_statuses() == ["completed"] * 3


def test_one_cause_that_stops_task_after_task_stops_the_run(project):
    project.configure(workspace={"setup": "echo no registry; exit 3"})
    project.list_features(*[{}] * 12)

    done = project.prizm("feature", "run", "--jobs", "1", exits=1)

    # A fourth may have started before the third had ended.
    assert re.fullmatch("processed=[34] .* stopped_reason=setup_failed", last_line(done))
    assert "failed" not in project.listed_statuses()
    assert project.agent.requests() == []


def test_a_usage_limit_pauses_every_task_and_fails_none(project):
    project.list_features({}, {})
    limit = fails("rate_limit", retry_after=1)
    project.agent.script({"F-001:implement": [limit] * 4})

    project.prizm("feature", "run", "--quick", "--jobs", "1")

    asked = [it["at"] for it in project.agent.requests()]
    assert all(later - earlier >= 1 for earlier, later in pairwise(asked[:5]))
    assert project.status("F-001")["turns"] == 2


def test_a_lost_login_stops_the_run_and_fails_no_task(project):
    project.list_features({}, {}, {})
    project.agent.script(implement=always(fails("auth")))

    done = project.prizm("feature", "run", "--quick", "--jobs", "1", exits=1)

    assert last_line(done) == "processed=1 completed=False stopped_reason=auth"
    assert [it["status"] for it in project.statuses()] == ["interrupted", "pending", "pending"]
    project.agent.script()
    project.prizm("feature", "run", "--quick")


def test_no_turn_starts_once_the_runs_budget_is_spent(project):
    project.configure(run={"max_cost_usd": 0.03})
    project.list_features({}, {}, {})

    done = project.prizm("feature", "run", "--quick", "--jobs", "1", exits=1)

    assert last_line(done).endswith("completed=False stopped_reason=budget")
    assert len(project.agent.requests()) == 3
    assert project.landed() == ["F-001"]


def test_a_model_is_chosen_by_stage_and_the_reviewer_follows_the_worker(project):
    project.configure(agent={"model": "usual", "models": {"plan": "deep"}})
    project.list_features({}, {"model": "own"})

    project.prizm("feature", "run")

    def models(task):
        return [it["model"] for it in project.agent.requests(task=task) if it["step"] in CLEAN_PATH]

    assert models("F-001") == ["deep"] * 3 + ["usual"] * 4
    assert set(models("F-002")) == {"own"}


def test_a_machine_that_sleeps_through_a_turns_time_limit_fails_no_task(project):
    project.configure(agent={"turn_timeout": 8}, run={"max_attempts": 1})
    project.list_features({})
    go = project.tmp / "go"
    # The connection that the sleep broke.
    project.agent.script(implement=waits_for(go, **fails("failed")))
    runner = project.start("feature", "run", "--quick")
    wait_until(lambda: project.agent.requests("implement"))

    asleep = project.freeze()
    time.sleep(11)
    for process in asleep:
        process.resume()
    go.touch()

    assert runner.wait() == 0
    assert project.status("F-001")["turns"] == 2


def test_a_dependency_must_be_on_the_branch_if_only_as_a_squash(project):
    project.list_features({}, {"dependencies": ["F-001"]})
    project.prizm("feature", "run", "F-001", "--quick", "--onto", "side")

    refused = project.prizm("feature", "run", "--quick", exits=1)
    project.git("merge", "--squash", "side")
    project.git("commit", "-m", "Squashed")
    events = project.prizm("feature", "run", "--quick", "--json").stdout.splitlines()

    assert "depends on F-001" in refused.stderr and "processed=0 completed=False" in refused.stdout
    assert project.landed() == ["F-002"]
    assert json.loads(events[-1])["tasks"] == project.statuses()


def test_a_new_title_inherits_neither_completion_nor_a_question(project):
    project.list_features({}, {})
    project.agent.script({"F-002:implement": answers(question="Which?")})
    project.prizm("feature", "run", "--quick", exits=1)

    project.list_features({"title": "Another", "status": "completed"}, {"title": "A third"})

    assert [task["status"] for task in project.statuses()] == ["pending", "pending"]
    for command in (["answer", "F-002", "That"], ["resume", "F-002", "--yes"]):
        assert "now has another task" in project.prizm(*command, exits=2).stderr
    project.agent.script(implement=writes("new-{id}.txt", "new\n"))
    project.prizm("feature", "run", "--quick")
    assert {"new-F-001.txt", "new-F-002.txt"} <= set(project.files())
