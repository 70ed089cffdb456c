"""A run as a terminal, a log file and a script see it."""

import json
import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from support.project import PRIZM, answers, runs, wait_until, writes

SETS_WINDOW_TITLE = "\x1b]0;owned\x07"
COLOUR = re.compile(r"\x1b\[(?:\d+;)*[39]\d[;m]")


def at_terminal(project, *args, once_shown=("", None), **env):
    """All that the command wrote. `once_shown` is a text, and a file to create on seeing it."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 120))
    env = {**project.env, "TERM": "xterm-256color", "PAGER": "cat", **env}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([PRIZM, *args], cwd=project.root, env=env, **streams)
    project.started.append(process)
    os.close(theirs)
    shown, (awaited, signal) = b"", once_shown
    with suppress(OSError):
        while more := os.read(ours, 65536):
            shown += more
            if signal and awaited.encode() in shown:
                signal.touch()
    os.close(ours)
    process.wait(60)
    return shown.decode()


def waits_for(path):
    return f"for i in $(seq 1200); do [ -e {path} ] && break; sleep 0.05; done"


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_live_view_and_the_closing_summary(project, no_color):
    go = project.tmp / "go"
    project.list_features({}, {"title": "Keep [bold]this[/bold]", "dependencies": ["F-001"]})
    asks = answers(question=f"Which format?{SETS_WINDOW_TITLE}")
    project.agent.script({"F-002:implement": runs(waits_for(go), **asks)})

    shown = at_terminal(
        project, "feature", "run", "--quick", once_shown=(" left", go), NO_COLOR=no_color
    )

    live, _, summary = shown.rpartition("\x1b[?25h")
    for text in ("Keep [bold]this[/bold]", "writing the code", "1 of 2 done", " left"):
        assert text in live
    assert "prizm answer F-002" in live
    assert "Which format?" in summary
    assert "prizm answer F-002" in summary
    assert summary.endswith("stopped_reason=incomplete\r\n")
    assert SETS_WINDOW_TITLE not in shown
    assert bool(COLOUR.search(shown)) != bool(no_color)


def test_json_events_are_all_that_stdout_holds_and_stderr_is_plain(project):
    project.list_features({}, {})
    project.agent.script({"F-002:implement": answers(question="Which format?")})

    done = project.prizm("feature", "run", "--quick", "--json", exits=1)

    *events, summary = map(json.loads, done.stdout.splitlines())
    assert {("F-001", "Landed"), ("F-002", "Halted")} <= {
        (it.get("task"), it["event"]) for it in events
    }
    assert (summary["event"], summary["stopped_reason"]) == ("Summary", "incomplete")
    assert [it["status"] for it in summary["tasks"]] == ["completed", "blocked"]
    assert summary["cost_usd"] == pytest.approx(0.03)
    assert "landed" in done.stderr
    assert "\x1b" not in done.stderr

    project.prizm("answer", "F-002", "YAML")
    resumed = project.prizm("resume", "F-002", "--json").stdout
    assert [json.loads(line) for line in resumed.splitlines()][-1]["completed"] is True


def test_log_follows_a_turn_s_output_until_the_task_lands(project):
    go = project.tmp / "go"
    project.agent.script(implement=runs(f"echo x > x; echo thinking hard; {waits_for(go)}"))
    project.start("run", "Do the thing", "--quick", "--yes")
    wait_until(lambda: project.agent.requests("implement"))

    shown = at_terminal(project, "log", "T-001", "--follow", once_shown=("thinking hard", go))

    assert shown.index("thinking hard") < shown.index("landed")
    assert shown.count("implement (turn 1)") == 1


def test_diff_gives_the_same_patch_before_and_after_landing(project):
    project.agent.script(implement=writes("app.txt", f"one\n2{SETS_WINDOW_TITLE}\nthree\n"))
    project.prizm("run", "Do the thing", "--quick", exits=1)

    patch = project.prizm("diff", "T-001").stdout

    assert "-two\n" in patch
    assert project.call(["git", "apply", "--check"], stdin=patch).returncode == 0
    assert r"+2\x1b]0;owned\x07" in at_terminal(project, "diff", "T-001")
    project.prizm("resume", "T-001", "--yes")
    assert project.prizm("diff", "T-001").stdout == patch


def test_bash_completes_commands_and_ids(project):
    project.list_features({}, {})
    script = """
        eval "$(prizm completion bash)"
        COMP_WORDS=(prizm appr) COMP_CWORD=1; _prizm_completion prizm
        COMP_WORDS=(prizm diff f-) COMP_CWORD=2; _prizm_completion prizm
        echo "${COMPREPLY[@]}"
    """

    assert project.call(["bash", "-c", script]).stdout.split() == ["approve", "F-001", "F-002"]
