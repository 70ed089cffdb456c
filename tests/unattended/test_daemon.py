import json
import os
import pty
import subprocess

import psutil
import pytest

from support.project import PRIZM, runs, wait_until, writes


@pytest.fixture(autouse=True)
def no_daemon_left(project):
    yield
    project.prizm("daemon", "stop")


def daemons(project):
    return json.loads(project.prizm("daemon", "status", "--json").stdout)["runs"]


def until_exists(path):
    return runs(f"until [ -e {path} ]; do sleep 0.05; done; echo $FLAVOUR > {{id}}.txt")


def test_a_run_outlives_its_terminal(project):
    project.list_features({}, {})
    project.agent.script(implement=until_exists(project.tmp / "go"))
    window, terminal = pty.openpty()
    # Opening the terminal makes it the shell's own, so its closing hangs up on all that is left.
    line = f"exec <{os.ttyname(terminal)} >&0 2>&0 3<>{os.ttyname(terminal)}; exec >&3 2>&3"
    line += f"; {PRIZM} daemon feature start F-001 --quick --env 'FLAVOUR=mint' && sleep 300"
    shell = subprocess.Popen(
        ["sh", "-c", line], cwd=project.root, env=project.env, start_new_session=True
    )
    shown = b""
    while b"prizm daemon stop" not in shown:
        shown += os.read(window, 1000)
        assert b"prizm:" not in shown and b"Traceback" not in shown
    os.close(terminal)
    os.close(window)
    assert shell.wait(60) != 0

    assert [run["alive"] for run in daemons(project)] == [True]
    following = project.start("daemon", "logs", "--follow")
    assert following.stdout.readline().startswith("Agent: command")
    (project.tmp / "go").touch()

    summary = "processed=1 completed=True stopped_reason=completed\n"
    assert following.stdout.read().endswith(summary)
    assert project.prizm("daemon", "logs", "-n", "1").stdout == summary
    assert project.read("F-001.txt") == "mint\n"
    (ended,) = daemons(project)
    assert (ended["alive"], ended["landed"], ended["cost_usd"]) == (False, 1, 0.02)


def test_stopping_saves_the_work_and_a_second_start_is_refused(project):
    project.list_features({})
    project.agent.script(implement=writes("half.txt", "half\n", sleep=300))
    project.prizm("daemon", "start", "--quick")
    wait_until(lambda: list(project.tmp.glob("home/**/F-001-*/half.txt")))

    refused = project.prizm("daemon", "start", exits=2)
    assert "Another `prizm feature run`" in refused.stderr
    assert "No background run is alive" in project.prizm("daemon", "stop", "bugfix").stdout
    assert "interrupted" in project.prizm("daemon", "stop").stdout

    status = project.status("F-001")
    assert status["status"] == "interrupted"
    assert project.git("show", f"{status['branch']}:half.txt") == "half"
    wait_until(lambda: not project.living_processes())


def test_the_pid_of_a_killed_run_is_never_signalled(project):
    project.agent.script(implement=until_exists(project.tmp / "go"))
    project.prizm("daemon", "start", "run", "Wait", "--quick", "--yes")
    wait_until(project.agent.requests)
    psutil.Process(daemons(project)[0]["pid"]).kill()
    wait_until(lambda: not daemons(project)[0]["alive"])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        with (project.root / ".git/prizm/runs/1.jsonl").open("a") as record:
            record.write(json.dumps({"pid": bystander.pid}) + "\n")

        assert "No background run is alive" in project.prizm("daemon", "stop").stdout

    assert bystander.returncode == 0
    assert "killed" in project.prizm("daemon", "status").stdout
    (project.tmp / "go").touch()
    project.prizm("daemon", "start", "resume", "T-001", "--yes")
    project.prizm("daemon", "logs", "--follow")
    assert project.landed() == ["T-001"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "feature-list.json"), (["--jbos", "2"], "--jbos"), (["--env", "A"], "NAME=VALUE")],
)
def test_what_cannot_start_says_so_at_once(project, arguments, cause):
    assert cause in project.prizm("daemon", "start", *arguments, exits=2).stderr
    assert daemons(project) == []


def test_an_agent_cannot_start_stop_publish_notify_or_clean(project):
    commands = ["daemon start", "daemon stop", "publish", "notify", "clean"]
    tries = "; ".join(f"{PRIZM} {command} 2>>refusals.txt" for command in commands)
    project.agent.script(implement=runs(f"{tries}; true"))

    project.run("--quick")

    assert project.read("refusals.txt").count("is for a person") == len(commands)
