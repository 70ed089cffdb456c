"""The supervisor, with real processes and signals."""

import json
import subprocess
import sys
import time

import psutil
import pytest

from prizm.errors import PrizmError
from prizm.files import is_locked
from prizm.processes import jobs

TOOL_EVENTS = (rb"start (\w+)", rb"end (\w+)")
# Each writes its process id to the file `pids`, and tries another way to stay behind.
STRAGGLERS = """
stay='echo $$ >> pids; exec sleep 600'
alone="import os, sys; os.setsid(); os.execvp('sh', ['sh', '-c', sys.argv[1]])"
sh -c "$stay" &
python -c "$alone" "$stay" &
(python -c "$alone" "$stay" &)
sh -c "trap '' TERM; $stay" &
until [ "$(cat pids | wc -l)" -eq 4 ]; do sleep 0.01; done 2>/dev/null
touch ready
"""
RUNNER = """
import json, pathlib, sys
from prizm.processes import jobs
job = jobs.Job(cwd=pathlib.Path.cwd(), timeout=60, **json.loads(sys.argv[1]))
jobs.run(job, job.cwd / "job")
"""


class Shell:
    """Runs shell scripts as jobs, in `cwd`."""

    def __init__(self, cwd, env):
        self.cwd, self.env, self.folder = cwd, env, cwd / "job"

    def run(self, script, should_stop=lambda: False, on_line=None, **options):
        options = {"argv": ["sh", "-c", script], "env": self.env, "timeout": 60, **options}
        return jobs.run(jobs.Job(cwd=self.cwd, **options), self.folder, should_stop, on_line)

    def run_and_kill_the_runner(self, script, **options):
        job = json.dumps({"argv": ["sh", "-c", script], "env": self.env, **options})
        with subprocess.Popen([sys.executable, "-c", RUNNER, job], cwd=self.cwd) as runner:
            wait_until(self.is_ready)
            runner.kill()

    def is_ready(self):
        return (self.cwd / "ready").exists()

    def survivors(self):
        return list(filter(is_alive, map(int, (self.cwd / "pids").read_text().split())))


@pytest.fixture
def shell(tmp_path, env):
    return Shell(tmp_path, env)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


def test_megabytes_go_in_and_out_and_no_key_reaches_the_disk(shell):
    line = b"x" * 5_000_000 + b"\n"

    done = shell.run(
        'cat; echo "${#KEY}" >&2; exit 3', stdin=line, env={**shell.env, "KEY": "a-secret"}
    )

    assert (done.exit.ending, done.exit.code) == ("exited", 3)
    assert (list(done.lines()), done.stderr_tail()) == ([line], "8\n")
    assert not any(b"a-secret" in file.read_bytes() for file in shell.folder.iterdir())


def test_a_program_that_cannot_start_says_why(shell):
    done = shell.run("", argv=["no-such-program"])

    assert done.exit.code == 127
    assert "cannot start no-such-program" in done.stderr_tail()


def test_a_job_that_signals_its_whole_group_spares_the_supervisor(shell):
    done = shell.run("kill -KILL 0")

    assert (done.exit.ending, done.exit.code) == ("exited", -9)


def test_all_that_a_job_started_ends_with_it_and_nothing_else_does(shell):
    with subprocess.Popen(["sleep", "600"], env=shell.env) as bystander:
        done = shell.run(STRAGGLERS)
        spared = bystander.poll() is None
        bystander.kill()

    assert (done.exit.code, shell.survivors(), spared) == (0, [], True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_a_daemon_that_drops_its_environment_ends_too(shell):
    shell.run("(env -i setsid sleep 600 & echo $! > pids)")

    assert shell.survivors() == []


def test_a_job_that_keeps_talking_times_out_and_a_silent_one_is_idle(shell):
    talking = shell.run("while :; do echo >&2; sleep 0.02; done", timeout=1.5, idle_timeout=1)
    silent = shell.run("echo $$ > pids; exec sleep 600", idle_timeout=0.3)

    assert (talking.exit.ending, silent.exit.ending, shell.survivors()) == ("timeout", "idle", [])


def test_the_idle_timeout_pauses_until_the_last_tool_has_ended(shell):
    script = "echo start a start b; echo end a; sleep 1; echo end b; sleep 600"

    done = shell.run(script, idle_timeout=0.3, tool_events=TOOL_EVENTS)

    assert done.exit.ending == "idle" and done.stdout_tail().endswith("end b\n")


def test_without_events_a_process_in_its_own_session_counts_as_a_tool(shell):
    tool = "python -c 'import os, time; os.setsid(); print(flush=True); time.sleep(2)'"

    done = shell.run(f"{tool}; echo finished; sleep 600", idle_timeout=1)

    assert done.exit.ending == "idle" and done.stdout_tail().endswith("finished\n")


def test_a_tool_that_never_ends_still_times_out(shell):
    options = {"timeout": 1, "idle_timeout": 0.3, "tool_events": TOOL_EVENTS}

    assert shell.run("echo start a; sleep 600", **options).exit.ending == "timeout"


def test_a_flood_is_cut_off(shell, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_OUTPUT_BYTES", 100_000)

    assert shell.run("yes").exit.ending == "flooded"


def test_a_job_is_followed_and_stopped_and_its_folder_serves_again(shell):
    seen = []

    script = "printf 'wor'; sleep 0.1; echo king; sleep 600"
    stopped = shell.run(script, should_stop=lambda: bool(seen), on_line=seen.append)

    assert (stopped.exit.ending, seen) == ("stopped", [b"working"])
    assert shell.run("sleep 0.2; echo again").stdout_tail() == "again\n"


def test_paid_work_outlives_its_runner_and_is_adopted_not_repeated(shell, monkeypatch):
    assert jobs.adopt(shell.folder) is None
    script = "touch ready; until [ -e go ]; do sleep 0.01; done; echo answer"
    shell.run_and_kill_the_runner(script, outlives_runner=True)

    monkeypatch.setattr(jobs, "LOCK_PATIENCE_SECONDS", 0)
    with pytest.raises(PrizmError, match="still running"):
        shell.run("echo a second one")
    while_running = jobs.adopt(shell.folder, should_stop=(shell.cwd / "go").touch)

    assert (while_running.exit.code, while_running.stdout_tail()) == (0, "answer\n")
    assert jobs.adopt(shell.folder) == while_running


def test_paid_work_keeps_its_time_limit_without_a_runner(shell):
    script = "echo $$ > pids; touch ready; exec sleep 600"
    shell.run_and_kill_the_runner(script, outlives_runner=True, idle_timeout=1)

    wait_until(lambda: not is_locked(shell.folder / "lock"))

    assert (shell.survivors(), jobs.adopt(shell.folder).exit.ending) == ([], "idle")


def test_other_work_ends_when_its_runner_is_killed(shell):
    shell.run_and_kill_the_runner("echo $$ > pids; touch ready; exec sleep 600")

    assert (jobs.adopt(shell.folder).exit.ending, shell.survivors()) == ("stopped", [])


def test_a_job_whose_supervisor_is_killed_is_lost_and_ended(shell):
    done = shell.run(f"{STRAGGLERS}\necho $$ >> pids; kill -KILL $PPID; exec sleep 600")

    assert (done.exit.ending, shell.survivors()) == ("lost", [])


def test_an_error_in_the_runner_does_not_wait_for_paid_work(shell):
    def fail(_line):
        raise OSError("the terminal is gone")

    with pytest.raises(OSError, match="terminal"):
        shell.run("echo; exec sleep 600", on_line=fail, outlives_runner=True, timeout=5)

    assert jobs.adopt(shell.folder, should_stop=lambda: True).exit.ending == "stopped"


def test_a_job_whose_folder_is_removed_is_ended(shell):
    script = "echo $$ > pids; rm -r job; exec sleep 600"

    done = shell.run(script, on_line=print, should_stop=lambda: not shell.folder.exists())

    assert (done.exit.ending, shell.survivors()) == ("lost", [])
    assert (list(done.lines()), done.stdout_tail(), done.stderr_tail()) == ([], "", "")
