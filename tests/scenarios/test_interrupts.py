import os
import pty
import signal
import subprocess

import pytest

from prizm.cli.signals import stopping_on_signals
from support.project import PRIZM, runs, wait_until

INTERRUPTED = "processed=1 completed=False stopped_reason=interrupted"
BRANCH_MODE = {"USE_WORKTREE": "0"}
BRANCH = "dev/F-001-feature-1"


def script_half_done_work(project):
    project.list_features({}, {"dependencies": ["F-001"]})
    working = project.tmp / "working"
    half = runs(f"echo half > half.txt; touch '{working}'; sleep 300")
    project.agent.script({"F-001:implement": half})
    return working


def start_half_done(project, env=None):
    working = script_half_done_work(project)
    runner = project.start("feature", "run", "--quick", env=env)
    wait_until(working.exists)
    return runner


def interrupt(runner, number=signal.SIGINT):
    os.killpg(runner.pid, number)
    out, err = runner.communicate(timeout=120)
    assert runner.returncode == 1, err
    assert out.splitlines()[-1] == INTERRUPTED
    return out + err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_work_and_the_next_run_continues(project, number):
    told = interrupt(start_half_done(project), number)

    status = project.status("F-001")
    assert status["status"] == "interrupted"
    assert project.git("show", f"{BRANCH}:half.txt") == "half"
    assert os.path.isdir(status["workspace"]) and status["workspace"] in told
    assert project.living_processes() == []
    project.prizm("feature", "run", "--quick")
    assert project.landed() == ["F-001", "F-002"]
    assert "half.txt" in project.files()


def test_a_closed_terminal_does_the_same(project):
    working = script_half_done_work(project)
    window, terminal = pty.openpty()
    runner = subprocess.Popen(
        [PRIZM, "feature", "run", "--quick"],
        cwd=project.root,
        env={**project.env, "TERM": "xterm"},
        preexec_fn=lambda: os.login_tty(terminal),
    )
    os.close(terminal)
    while not working.exists():
        os.read(window, 65536)

    os.close(window)

    assert runner.wait(120) == 1
    assert project.status("F-001")["reason"] == "The run was interrupted."
    assert project.git("show", f"{BRANCH}:half.txt") == "half"
    assert project.living_processes() == []


@pytest.mark.parametrize("mode", [{}, BRANCH_MODE], ids=["worktree", "branch"])
def test_further_signals_do_not_cut_the_clean_up_short(project, mode):
    saving, go = project.tmp / "saving", project.tmp / "go"
    # A filter holds git inside the clean-up, while it reads the unfinished file.
    hold = f"touch '{saving}'; while [ ! -e '{go}' ]; do sleep 0.05; done; cat"
    project.git("config", "filter.hold.clean", hold)
    project.commit({".gitattributes": "half.txt filter=hold\n"})
    runner = start_half_done(project, mode)

    os.killpg(runner.pid, signal.SIGINT)
    wait_until(saving.exists)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os.killpg(runner.pid, number)
    go.touch()

    interrupt(runner)
    assert project.git("show", f"{BRANCH}:half.txt") == "half"
    assert project.git("branch", "--show-current") == "main"


def test_the_earlier_handlers_are_restored():
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = [signal.getsignal(number) for number in numbers]

    with stopping_on_signals(None):
        assert signal.getsignal(signal.SIGTERM) != earlier[1]

    assert [signal.getsignal(number) for number in numbers] == earlier


def test_branch_mode_works_in_the_checkout_one_task_at_a_time(project):
    project.list_features({}, {})

    project.prizm("feature", "run", "--jobs", "4", env=BRANCH_MODE)

    workers = [it for it in project.agent.requests() if it["role"] == "worker"]
    assert {it["cwd"] for it in workers} == {str(project.root)}
    assert [it["task"]["id"] for it in workers] == ["F-001"] * 5 + ["F-002"] * 5
    assert project.landed("main") == ["F-001", "F-002"]
    assert project.git("branch") == "* main"
    assert project.git("status", "--porcelain") == "?? .prizmkit/plans/"


def test_branch_mode_refuses_a_dirty_tree_untouched(project):
    project.list_features({})
    project.write({"app.txt": "mine\n"})

    done = project.prizm("feature", "run", env=BRANCH_MODE, exits=2)

    assert "app.txt" in done.stderr
    assert (project.read("app.txt"), project.git("branch")) == ("mine\n", "* main")
    assert project.agent.requests() == []


@pytest.mark.parametrize("support", ["ignored", "untracked", "tracked"])
def test_branch_mode_returns_to_the_base_whatever_the_support_folders_hold(project, support):
    project.write({".claude/settings.json": "{}\n"})
    if support == "tracked":
        project.list_features()
        project.commit({})
    elif support == "ignored":
        project.commit({".gitignore": ".prizmkit/\n.claude/\n"})
    project.write({".claude/settings.json": '{"mine": true}\n'})
    env = {**BRANCH_MODE, "DEV_BRANCH": "work"}

    told = interrupt(start_half_done(project, env))

    assert "back on main" in told
    assert project.git("branch", "--show-current") == "main"
    assert project.git("show", "work:half.txt") == "half"
    assert not (project.root / "half.txt").exists()
    assert project.git("stash", "list") == ""
    project.prizm("feature", "run", "--quick", env=env)
    assert project.landed("main") == ["F-001", "F-002"]
    assert project.read(".claude/settings.json") == '{"mine": true}\n'
    assert project.listed_statuses() == ["completed"] * 2


def test_branch_mode_does_not_switch_if_the_work_cannot_be_committed(project):
    runner = start_half_done(project, BRANCH_MODE)
    project.hook("reference-transaction", "exit 1")

    told = interrupt(runner)

    assert f"stays on {BRANCH}" in told
    assert project.git("branch", "--show-current") == BRANCH
    assert project.read("half.txt") == "half\n"
    project.hook("reference-transaction", "exit 0")
    project.prizm("feature", "run", "--quick", env=BRANCH_MODE)
    assert project.git("show", "main:half.txt") == "half"


def test_branch_mode_never_forces_the_switch_back(project):
    runner = start_half_done(project, BRANCH_MODE)
    project.git("worktree", "add", "--quiet", str(project.tmp / "elsewhere"), "main")

    told = interrupt(runner)

    assert f"still on {BRANCH}" in told
    assert "elsewhere" in told and "`git switch main`" in told
    assert project.git("branch", "--show-current") == BRANCH
    assert project.git("show", "HEAD:half.txt") == "half"
