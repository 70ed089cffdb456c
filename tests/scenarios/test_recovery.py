"""Whatever is killed and when, `resume` finishes the task and repeats no finished turn."""

import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.project import CLEAN_PATH, answers, runs, wait_until, writes

JOURNAL = ".git/prizm/tasks/T-001/journal.jsonl"
# The lines that a clean task's journal has before it is complete.
CLEAN_EVENTS = 26


def journal_lines(project):
    path = project.root / JOURNAL
    return path.read_bytes().count(b"\n") if path.exists() else 0


def kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.parametrize("lines", range(2, CLEAN_EVENTS + 1))
def test_kill_9_after_any_event(project, lines):
    process = project.start("run", "Do the thing", "--yes")
    wait_until(lambda: journal_lines(project) >= lines or process.poll() is not None)
    time.sleep(random.Random(lines).uniform(0, 0.02))
    kill(process)

    project.prizm("resume", "T-001")

    assert project.agent.steps() == CLEAN_PATH
    assert project.landed() == ["T-001"]
    assert project.git("status", "--porcelain") == ""
    assert project.git("branch", "--format=%(refname:short)") == "main"
    wait_until(lambda: project.living_processes() == [])


def test_a_turn_goes_on_without_its_runner_and_is_adopted(project):
    gate = project.tmp / "gate"
    wait = f"until test -e {gate}; do sleep 0.05; done"
    project.agent.script(implement=writes("a.txt", "a\n", shell=wait))
    first = project.start("run", "Do the thing", "--yes", "--quick")
    wait_until(lambda: project.agent.requests("implement"))
    assert project.status()["status"] == "running"
    assert "another process" in project.prizm("resume", "T-001", exits=2).stderr

    kill(first)
    assert project.status()["status"] == "interrupted"
    lines = journal_lines(project)
    second = project.start("resume", "T-001")
    wait_until(lambda: journal_lines(project) > lines)
    gate.touch()

    assert second.wait(60) == 0
    assert project.agent.steps() == ["implement", "code_review"]


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit", "post-merge"])
def test_kill_9_in_the_middle_of_landing_lands_once(project, hook):
    pid_file = project.tmp / "pid"
    project.hook(hook, f'rm "$0"; kill -9 "$(cat {pid_file})"')
    process = project.start("run", "Do the thing", "--yes", "--quick")
    pid_file.write_text(str(process.pid))
    assert process.wait(60) == -signal.SIGKILL

    project.prizm("resume", "T-001")

    assert project.landed() == ["T-001"]
    assert project.git("branch", "--format=%(refname:short)") == "main"


def stop_for_a_question(project):
    project.agent.script(code_review=answers(question="Sure?"))
    status = project.run(exits=1)
    project.prizm("answer", "T-001", "Yes.")
    return status


def test_a_torn_last_line_of_the_journal_is_dropped(project):
    stop_for_a_question(project)
    with (project.root / JOURNAL).open("ab") as journal:
        journal.write(b'{"event":"TurnSta')

    assert project.status()["status"] == "pending"
    project.prizm("resume", "T-001")


def test_a_damaged_journal_is_named_and_hides_no_other_task(project):
    stop_for_a_question(project)
    project.agent.script()
    project.run("--quick")
    lines = (project.root / JOURNAL).read_bytes().split(b"\n")
    (project.root / JOURNAL).write_bytes(b"\n".join([*lines[:3], b"\0\0", *lines[4:]]))

    assert "Line 4" in project.prizm("resume", "T-001", exits=2).stderr
    assert [status["status"] for status in project.statuses()] == ["failed", "completed"]


def test_a_worktree_deleted_by_hand_is_rebuilt_from_the_branch(project):
    shutil.rmtree(stop_for_a_question(project)["workspace"])

    project.prizm("resume", "T-001")

    assert project.read("T-001.txt") == "done\n"
    assert project.agent.steps().count("implement") == 1


def test_a_worktree_that_the_agent_wrecks_costs_one_attempt(project):
    project.agent.script(code_review=runs("rm .git; echo kept > precious.txt"))

    project.run("--quick")

    assert project.agent.steps() == ["implement", "code_review", "code_review"]
    assert list(Path(project.env["HOME"]).rglob("precious.txt"))
    assert project.files() == ["T-001.txt", "app.txt", "prizm.toml"]


def test_work_that_a_review_turn_resets_away_is_put_back(project):
    project.agent.script(code_review=runs("git reset -q --hard main", **answers(question="Oops?")))

    status = project.run("--quick", exits=1)

    assert "Oops?" in status["reason"]
    assert "T-001.txt" in project.files(status["branch"])
