"""Questions, approvals, a person's edits and bad input."""

from pathlib import Path

import pytest

from support.project import CLEAN_PATH, answers, fails, finding, writes


def test_a_question_blocks_until_it_is_answered(project):
    project.agent.script(plan=answers(question="Which format?"))

    status = project.run(exits=1)

    assert (status["status"], status["result"]) == ("blocked", "PLAN_BLOCKED")
    assert "Which format?" in status["reason"]
    project.prizm("resume", "T-001", exits=1)
    project.prizm("approve", "T-001", exits=2)
    project.prizm("answer", "T-001", "Use YAML.")
    assert project.agent.steps() == ["plan"]

    project.prizm("resume", "T-001")

    assert project.agent.steps() == ["plan", *CLEAN_PATH]
    assert "Use YAML." in project.agent.prompt_of("plan")
    assert "Use YAML." not in project.agent.prompt_of("implement")
    assert "Use YAML." in project.agent.prompt_of("independent_review")


def plan_finding(severity, fixed):
    return answers(
        findings=[{"severity": severity, "problem": "Keep the old API?", "fixed": fixed}]
    )


def test_an_unfixed_blocker_stops_with_its_question(project):
    project.agent.script(plan_review=plan_finding("BLOCKER", False))

    assert "Keep the old API?" in project.run(exits=1)["reason"]

    project.prizm("answer", "T-001", "Yes.")
    project.prizm("resume", "T-001")
    assert project.agent.steps() == ["plan", "plan_review", *CLEAN_PATH[1:]]


@pytest.mark.parametrize(
    ("turn", "rounds"),
    [
        (plan_finding("OPTIONAL", False), 1),
        (writes("{artifacts}/plan.md", "- [ ] v{n}\n", **plan_finding("SHOULD_FIX", True)), 2),
    ],
)
def test_the_plan_is_reviewed_again_only_after_a_fix_and_at_most_twice(project, turn, rounds):
    project.agent.script(plan_review=[turn] * 5)

    project.run()

    assert project.agent.steps().count("plan_review") == rounds


def test_an_unresolved_finding_waits_for_a_person(project):
    project.agent.script(code_review=answers(findings=[finding("unresolved", "drops old rows")]))

    status = project.run("--quick", exits=1)

    assert (status["status"], status["result"]) == ("blocked", "NEEDS_FIXES")
    assert "- Unresolved Findings: 1" in project.artifact("review-report.md")
    project.prizm("answer", "T-001", "That is intended.")
    project.prizm("resume", "T-001")
    assert "drops old rows" in project.agent.prompt_of("code_review")


def test_a_spec_that_a_person_edits_is_reviewed_and_built_again(project):
    project.prizm("run", "Do the thing", exits=1)
    spec = Path(project.status()["artifacts"], "spec.md")
    spec.write_bytes(b"\xef\xbb\xbf## acceptance criteria\r\n\r\n* It also flies.\r\n")

    project.prizm("resume", "T-001", "--yes")

    assert project.agent.steps() == CLEAN_PATH + CLEAN_PATH[1:-1]
    assert "It also flies." in project.read(".prizmkit/specs/001-do-the-thing/spec.md")


def test_approval_points_hold_the_plan_and_the_commit_and_can_send_back(project):
    project.configure(run={"approve": ["plan", "commit"]})
    project.agent.script(repair=writes("T-001.txt", "as asked\n"))

    assert project.run(exits=1)["result"] == "PLAN_BLOCKED"
    project.prizm("answer", "T-001", "Leave the parser alone.")
    project.prizm("resume", "T-001", exits=1)
    assert "Leave the parser alone." in project.agent.prompt_of("plan_review")
    assert "implement" not in project.agent.steps()

    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001", "--yes", exits=1)
    assert project.status()["result"] == "COMMIT_BLOCKED"
    project.prizm("answer", "T-001", "Reword it.")
    project.prizm("resume", "T-001", exits=1)
    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")

    assert "Reword it." in project.agent.prompt_of("repair")
    assert project.read("T-001.txt") == "as asked\n"


def test_a_lost_conversation_is_briefed_again_from_the_artifacts(project):
    project.agent.script(code_review=fails("session_lost"))

    status = project.run(requirement="Greet the user")

    again = project.agent.requests("code_review")[-1]
    assert again["session"] is None
    assert all(text in again["prompt"] for text in ("Greet the user", "spec.md", "git diff"))
    assert status["turns"] == 7


def test_a_usage_limit_is_waited_out_and_costs_no_attempt(project):
    project.agent.script(code_review=[fails("rate_limit", retry_after=0.4)] * 4)

    status = project.run("--quick")

    times = [request["at"] for request in project.agent.requests("code_review")]
    assert len(times) == 5
    assert times[1] - times[0] >= 0.4
    assert "waiting until" in project.last.stderr
    assert status["turns"] == 2


def test_reset_starts_afresh_and_keeps_the_earlier_work(project):
    project.agent.script(implement=writes("first.txt", "1\n"), code_review=answers(question="?"))
    first = project.run("--quick", exits=1)
    Path(first["workspace"], "by-hand.txt").write_text("mine\n")

    assert first["branch"] in project.prizm("reset", "T-001").stdout
    assert project.status()["status"] == "pending"
    project.agent.script()
    project.prizm("resume", "T-001", "--yes")

    assert {"first.txt", "by-hand.txt"} <= set(project.files(first["branch"]))
    assert "first.txt" not in project.files()


@pytest.mark.parametrize(
    ("prepare", "args", "cause"),
    [
        ("git checkout -q --detach", ["run", "x"], "HEAD is detached"),
        ("rm -rf .git", ["run", "x"], "not inside a git repository"),
        ("rm -rf .git && git init -q", ["run", "x"], "no commit"),
        ("true", ["run", "  "], "requirement is empty"),
        ("true", ["run", "x", "--onto", "a..b"], "not a valid branch name"),
        ("echo 'colour = 1' >> prizm.toml", ["run", "x"], "unknown key `colour`"),
        ("echo '[run]\napprove = [\"all\"]' >> prizm.toml", ["run", "x"], "one of plan, commit"),
        ("rm prizm.toml", ["run", "x"], "No coding agent was found"),
        ("true", ["resume", "T-404"], "No task `T-404`"),
        ("true", ["status", "../x"], "no task"),
        ("true", ["reset", "../.."], "no task"),
    ],
)
def test_bad_input_is_named_and_starts_nothing(project, prepare, args, cause):
    assert project.call(["sh", "-c", prepare]).returncode == 0

    done = project.prizm(*args, exits=2)

    assert cause in done.stderr
    assert "Next: " in done.stderr
    assert project.agent.requests() == []


def test_a_config_saved_by_a_windows_editor_in_other_letter_case(project):
    text = (
        project.read("prizm.toml").replace("[agent]", "[Agent]").replace('"command"', '"Command"')
    )
    (project.root / "prizm.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    assert project.run("--quick")["status"] == "completed"


def test_doctor_reports_the_agent_its_reviewer_and_the_tests(project):
    healthy = project.prizm("doctor").stdout
    assert "note  sandbox: none" in healthy
    assert all(text in healthy for text in ("git 2.", "billing", "has no tools: proven", "passed"))

    project.check_with("no-such-runner")
    assert "no-such-runner" in project.prizm("doctor", exits=1).stdout.partition("FAIL")[2]
