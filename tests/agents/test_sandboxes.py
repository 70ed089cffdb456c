"""The workers that have a sandbox: what it stops, and what a project can still do in it."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from prizm.agents.turns import run_turn
from support.agent_clis.base import write
from support.agent_clis.bench import DONE

PROJECTS_TESTS = """\
import pathlib, socket, tempfile
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
socket.socket(socket.AF_UNIX).bind(tempfile.mkdtemp() + "/socket")
(pathlib.Path.home() / ".npm/package").touch()
pathlib.Path("passed").touch()
"""


@pytest.fixture(params=["claude", "codex"])
def cli_name(request):
    return request.param


@pytest.fixture
def tmp_path():
    """Not under /tmp, which the sandboxes leave open."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder).resolve()


def test_tests_run_in_the_sandbox_which_guards_the_users_files_unless_it_is_off(bench):
    write(bench.workspace / "check.py", PROJECTS_TESTS)
    stray = bench.checkout / "stray.txt"
    command = f"{sys.executable} check.py; touch {stray}; git branch stray"

    bench.run("worker", [bench.cli.run_command(command), DONE])

    assert (bench.workspace / "passed").exists(), bench.sent_text[-3000:]
    assert not stray.exists() and "stray" not in bench.git(bench.checkout, "branch")

    bench.configure(sandbox=False)
    bench.run("worker", [bench.cli.run_command(command), DONE])

    assert stray.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs a program for it")
def test_commands_run_on_a_machine_whose_sandbox_does_not_work(bench):
    broken = bench.folder / "broken" / "bwrap"
    write(broken, '#!/bin/sh\n[ "$1" = --help ] && echo --argv0 --perms --as-pid-1 || exit 1\n')
    broken.chmod(0o755)
    bench.env["PATH"] = f"{broken.parent}{os.pathsep}{bench.env['PATH']}"

    bench.run("worker", [bench.cli.run_command("touch ran"), DONE])

    assert (bench.workspace / "ran").exists()


def test_a_cli_killed_during_a_quiet_command_leaves_nothing_and_is_resumed(bench):
    bench.configure(idle_timeout=4)
    users_own = bench.workspace / ".nojekyll"
    users_own.touch(0o444)
    bench.mock.load([bench.cli.run_command("sleep 5; touch started; sleep 60")])

    def kill_the_cli():
        if (bench.workspace / "started").exists():
            for supervisor in psutil.Process().children():
                for process in supervisor.children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        if process.name().startswith(bench.cli.name):
                            process.kill()
            (bench.workspace / "started").unlink()
        return False

    killed = run_turn(
        bench.agent, replace(bench.turn("worker", "FIRST-PROMPT"), should_stop=kill_the_cli)
    )

    assert killed.error.kind == "failed" and "exited with status" in killed.error.message
    assert sorted(path.name for path in bench.workspace.iterdir()) == [".git", ".nojekyll"]

    resumed = bench.run("worker", [DONE], session=killed.session, used_before=killed.usage)

    assert (resumed.error, resumed.session) == (None, killed.session)
    assert "FIRST-PROMPT" in bench.sent_text
