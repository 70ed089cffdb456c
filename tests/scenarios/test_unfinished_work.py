"""Work that must not land: it stays on its branch, with a reason to act on."""

from pathlib import Path

import pytest

from support.project import always, answers, fails, finding, runs, writes


def assert_stopped(project, status, result, reason, work="T-001.txt"):
    assert project.landed() == []
    assert status["result"] == result
    assert reason in status["reason"]
    assert "prizm resume T-001" in status["next"]
    assert reason in project.last.stdout
    assert work is None or work in project.files(status["branch"])
    assert project.living_processes() == []


def test_done_with_no_change(project):
    project.agent.script(implement=always(answers(summary="done")))

    status = project.run(exits=1)

    assert_stopped(project, status, "IMPLEMENT_BLOCKED", "nothing was changed", work=None)
    assert project.agent.steps().count("implement") == 3
    assert status["status"] == "failed"


def test_a_review_that_undoes_the_whole_change(project):
    undo = runs("rm T-001.txt", **answers(findings=[finding()]))
    project.agent.script(code_review=undo)

    assert_stopped(project, project.run(exits=1), "IMPLEMENT_BLOCKED", "is empty", work=None)


def test_tests_that_stay_red(project):
    project.check_with("test ! -e T-001.txt || { echo broken by the task; exit 1; }")
    project.agent.script(repair=always(writes("attempt.txt", "{n}\n")))

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "TEST_FAIL", "broken by the task")
    assert project.agent.steps() == ["implement", "code_review"] + ["repair", "code_review"] * 3
    assert "broken by the task" in project.agent.prompt_of("repair")
    assert "- Result: TEST_FAIL" in project.artifact("test-report.md")

    project.prizm("resume", "T-001", exits=1)
    assert len(project.agent.steps()) == 8

    project.agent.script(repair=runs("rm T-001.txt"))
    project.prizm("answer", "T-001", "That file is the culprit.")
    project.prizm("resume", "T-001")
    assert "That file is the culprit." in project.agent.prompt_of("repair")


def test_a_review_that_never_converges(project):
    project.agent.script(
        code_review=always(writes("app.txt", "{n}\n", **answers(findings=[finding()])))
    )

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "NEEDS_FIXES", "did not converge in 10 rounds")
    assert project.agent.steps().count("code_review") == 10
    assert "- Verdict: NEEDS_FIXES" in project.artifact("review-report.md")


@pytest.mark.parametrize(
    ("turn", "reason"),
    [
        (answers(findings="none"), "does not fit its schema"),
        ({"raw": "All good!"}, "not a valid reply"),
        ({"answer": None}, "no structured answer"),
        (answers(findings=[finding()]), "nothing was changed to repair it"),
        (runs("false"), "exited with status 1"),
    ],
)
def test_answers_that_cannot_be_believed(project, turn, reason):
    project.agent.script(code_review=always(turn))

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "NEEDS_FIXES", reason)
    assert project.agent.steps().count("code_review") == 3
    assert reason in project.agent.prompt_of("code_review")


def test_a_plan_without_acceptance_criteria(project):
    project.agent.script(plan=always(writes("{artifacts}/spec.md", "# Just do it\n")))

    assert_stopped(project, project.run(exits=1), "PLAN_BLOCKED", "Acceptance Criteria", work=None)


def test_an_agent_that_hangs(project):
    project.configure(agent={"turn_timeout": 1})
    project.agent.script(implement=always(writes("half.txt", "half\n", shell="sleep 600")))

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "IMPLEMENT_BLOCKED", "timed out", work="half.txt")


def test_a_hook_that_refuses(project):
    project.hook("pre-commit", "echo no commits on Fridays; exit 1")

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "COMMIT_BLOCKED", "no commits on Fridays")
    (project.root / ".git/hooks/pre-commit").unlink()
    project.prizm("resume", "T-001")
    assert project.agent.steps() == ["implement", "code_review"]


def test_tests_that_pass_only_thanks_to_an_ignored_file(project):
    project.commit({".gitignore": "*.local\n"})
    project.check_with("test ! -e T-001.txt || test -e data.local")
    project.agent.script(implement={"write": {"T-001.txt": "x\n", "data.local": "x\n"}})

    status = project.run("--quick", exits=1)

    assert_stopped(project, status, "TEST_FAIL", "data.local")


def test_a_nested_repository(project):
    project.agent.script(implement=writes("T-001.txt", "x\n", shell="git init -q web; echo >web/a"))

    assert_stopped(project, project.run("--quick", exits=1), "TEST_FAIL", "web/")


def test_without_authority_the_commit_waits(project):
    project.last = project.prizm("run", "Do the thing", exits=1)

    assert_stopped(project, project.status(), "COMMIT_BLOCKED", "--yes")
    assert project.status()["status"] == "blocked"
    project.prizm("resume", "T-001", exits=1)
    project.prizm("resume", "T-001", "--yes")
    assert len(project.agent.steps()) == 7


def test_an_approval_covers_only_the_change_that_it_was_given_for(project):
    project.prizm("run", "Do the thing", "--quick", exits=1)
    project.prizm("approve", "T-001")
    Path(project.status()["workspace"], "T-001.txt").write_text("edited later\n")

    project.prizm("resume", "T-001", exits=1)

    assert project.agent.steps() == ["implement", "code_review", "code_review"]
    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")
    assert project.read("T-001.txt") == "edited later\n"


def test_the_turn_limit_waits_for_a_person(project):
    project.configure(run={"max_turns_per_task": 4})

    status = project.run(exits=1)

    assert_stopped(project, status, "NEEDS_FIXES", "4 turns")
    assert (status["status"], status["turns"]) == ("blocked", 4)
    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")


def test_a_lost_login_stops_the_run_and_fails_nothing(project):
    project.agent.script(code_review=fails("auth"))

    status = project.run("--quick", exits=1)

    assert (status["status"], status["turns"]) == ("interrupted", 1)
    assert "log in again" in status["next"]
    project.prizm("resume", "T-001")
