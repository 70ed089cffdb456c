import json
import os
import pty
import signal
import subprocess
import tomllib

from prizm.files import is_locked
from support.project import PRIZM, runs, wait_until
from support.sample_service import START, STOP, free_port, greeting_at


def test_a_service_goes_live_a_broken_release_rolls_back_and_rollback_goes_further(local):
    assert "Way back  NONE" in local.deploy("one")
    assert local.greeting() == "one"

    said = local.deploy_broken()
    assert "rolled back: `health` did not pass" in said and "HTTP 500" in said
    assert (local.greeting(), local.current()) == ("one", "r1")

    local.deploy("three")
    assert local.greeting() == "three"
    local.prizm("rollback", "--yes")
    status = json.loads(local.prizm("status", "--json"))
    assert (local.greeting(), status["subject"], status["healthy"]) == ("one", "Say one", True)
    assert "--to with one of r3-" in local.prizm("rollback", "--yes", exits=2)
    assert local.outcomes() == ["live", "rolled_back", "live", "live"]


def test_a_restart_takes_the_live_release_down_and_up_on_its_port(local, project):
    steps = project.tmp / "steps"
    assert "No release is live" in local.prizm("restart", "--yes", exits=2)
    local.configure(
        ports=[local.port, local.other_port],
        start=f"echo start >>{steps}\n{START}",
        stop=f"echo stop >>{steps}\n{STOP}",
    )
    local.deploy("one")

    assert "no terminal" in local.prizm("restart", exits=2)
    assert "The restart of r1-" in local.prizm("restart", "--yes")

    assert steps.read_text().split() == ["start", "stop", "start"]
    assert (local.greeting(), local.current(), local.outcomes()) == ("one", "r1", ["live"] * 2)


def test_only_a_commit_that_passes_is_deployed_and_never_the_working_tree(local, project):
    count = project.tmp / "count"
    project.check_with(f"echo >>{count}; ! grep -q bad service.py")
    good = local.commit("good")
    local.commit("bad")
    project.write({"service.py": "an edit that would pass", "notes.txt": "mine"})

    assert "Nothing was deployed: the check" in local.prizm("--yes", exits=1)
    assert not local.folder.exists()

    count.write_text("")
    assert "no terminal" in local.prizm("--commit", good, exits=2)
    said = local.prizm("--commit", good, "--yes")
    assert "not committed: service.py, notes.txt" in said
    assert local.greeting() == "good" and not (local.folder / "current/notes.txt").exists()
    assert count.read_text() == "\n"


def test_a_turn_cannot_deploy_and_a_landed_task_is_not_checked_again(local, project):
    count, said = project.tmp / "count", project.tmp / "said"
    project.check_with(f"echo >>{count}")
    local.commit("one")
    project.agent.script(implement=runs(f"{PRIZM} deploy --yes 2>{said}; echo new >new.txt"))
    project.run("--quick")
    assert "is for a person" in said.read_text() and not local.folder.exists()

    before = count.read_text()
    assert "passed earlier" in local.prizm("--yes")
    assert count.read_text() == before and (local.folder / "current/new.txt").exists()


def at_terminal(project, typed):
    terminal, seat = pty.openpty()
    options = {"cwd": project.root, "env": project.env, "stdin": seat, "stderr": seat}
    with subprocess.Popen([PRIZM, "deploy"], stdout=subprocess.DEVNULL, **options) as process:
        os.close(seat)
        shown = b""
        while b"to go on:" not in shown:
            shown += os.read(terminal, 4096)
        os.write(terminal, typed.encode() + b"\n")
    os.close(terminal)
    return process.returncode, shown.decode()


def test_production_is_the_default_and_needs_its_name_typed_at_a_terminal(local, project):
    local.configure(production=None)
    local.commit("one")
    assert "does not change that unattended" in local.prizm("--yes", exits=2)
    assert "app, PRODUCTION" in local.prizm("--dry-run")
    assert at_terminal(project, "y")[0] == 1
    assert not local.folder.exists()

    code, shown = at_terminal(project, "app")
    assert (code, local.greeting()) == (0, "one") and START in shown

    local.configure(production=False)
    assert "unattended" in local.prizm("rollback", "--yes", exits=2)


def test_an_old_release_that_keeps_the_port_is_not_taken_for_the_new(local, project):
    local.configure(stop=None)
    local.deploy("one")
    local.configure(health_timeout=0.5, replaces=True)
    local.commit("two")
    # The new release's own traceback is shown, which `local.prizm` would take for Prizm's.
    done = project.call([PRIZM, "deploy", "--yes"])
    assert done.returncode == 1 and "was answered by another release" in done.stdout
    assert "Address already in use" in done.stderr
    assert (local.greeting(), local.current()) == ("one", "r1")


def test_an_answer_that_cannot_be_told_apart_stops_the_deploy_before_it_starts(local):
    local.configure(stop=None)
    local.deploy("one", names_release=False)
    said = local.deploy("two", names_release=False, exits=1)
    assert "nothing live was touched" in said and "could not tell" in said
    assert "Running `start`" not in said


def test_a_first_release_that_fails_is_stopped_and_no_rollback_is_claimed(local):
    said = local.deploy_broken()
    assert "no earlier release to go back to" in said and "rolled back" not in said
    assert local.greeting() is None and not (local.folder / "current").is_symlink()


def test_a_rollback_that_fails_says_so_and_can_be_tried_again(local, project):
    jam = project.tmp / "jam"
    local.configure(start=f"[ -e {jam} ] && echo jammed && exit 3; {START}")
    local.deploy("one")
    jam.touch()

    said = local.deploy("two", exits=1)
    assert "MAY BE DOWN" in said and "on the way back, `start` exited with status 3" in said
    assert "NOT HEALTHY" in local.prizm("status", exits=1)

    jam.unlink()
    local.prizm("rollback", "--yes")
    assert local.greeting() == "one"


def test_a_second_deploy_is_refused_and_ctrl_c_in_mid_switch_brings_the_old_back(local):
    local.deploy("one")
    first = local.hold_at("start", START)
    assert "Another deploy" in local.prizm("--yes", exits=2)

    os.killpg(first.pid, signal.SIGINT)
    local.let_go()
    assert "rolled back: interrupted" in first.communicate()[0]
    assert (first.returncode, local.greeting()) == (1, "one")


def test_a_deploy_that_was_killed_is_undone_by_the_next_with_each_releases_own_commands(local):
    local.deploy("one")
    killed = local.hold_at("switch", "true")
    killed.kill()
    killed.wait()
    wait_until(lambda: not is_locked(local.folder / "lock"))
    assert "the switch to r2-" in local.prizm("status", exits=1)

    local.configure(ports=[port := free_port()], stop=f"test $PORT = {port} && {STOP}")
    local.deploy("three")
    assert (local.greeting(), greeting_at(port)) == (None, "three")
    assert local.outcomes() == ["live", "rolled_back", "live"]


def test_secrets_reach_the_commands_but_neither_the_output_nor_the_history(local, project):
    project.write({".git/info/exclude": ".env", ".env": "DB_PASS='from the file'\n"})
    build = "API_TOKEN=written-inline true; echo got $MY_SECRET; cut -d= -f2 .env; exit 1"
    local.configure(copy=[".env"], build=build)
    local.commit("one")

    said = local.prizm("--yes", exits=1, env={"MY_SECRET": "from-the-shell"})
    said += local.prizm("history", "--json")
    assert '"reason": "`build` exited with status 1"' in said
    assert "got [redacted]\n'[redacted]'" in said
    assert not any(it in said for it in ("written-inline", "from-the-shell", "from the file"))
    kept = [path for path in local.folder.rglob("*") if path.is_file()]
    assert not any(b"from-the-shell" in path.read_bytes() for path in kept)


def test_old_releases_go_but_never_data(local, project):
    start = "echo $PRIZM_RELEASE >>'my data/seen'; [ $(wc -l <'my data/seen') = 1 ] && "
    start += "sleep 0.05 && echo rows >forgotten.db; true"
    keys = {"stop": None, "replaces": True, "health": "true", "keep": 2}
    local.configure(start=start, shared=["my data/"], **keys)
    said = [local.deploy(f"number {number}") for number in range(4)]

    first, *rest = sorted((local.folder / "releases").iterdir())
    assert [path.name[:2] for path in rest] == ["r3", "r4"]
    assert [path.name for path in first.iterdir()] == ["forgotten.db"]
    assert "Kept what r1-" in said[2]
    assert len((local.folder / "current/my data/seen").read_text().split()) == 4


def test_the_proposal_for_a_procfile_works_as_it_is(local, project):
    project.commit({"Procfile": "web: exec python3 -S service.py\r\n"})
    proposed = tomllib.loads(project.prizm("deploy", "discover").stdout)["deploy"]["local"]
    local.configure(**proposed | {"ports": [local.port]})
    local.deploy("one")
    local.deploy("two")
    assert local.greeting() == "two"
