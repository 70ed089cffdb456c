"""Set-up, copied files, and which checks run on which tree."""

import sys

import pytest

from support.project import runs, writes

UNITTEST = "import unittest\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        {}\n"


def log_to(project, name):
    """A shell command that notes where it ran, and a function that reads the notes."""
    log = project.tmp / name
    return f"pwd >> {log}", lambda: log.read_text().splitlines() if log.exists() else []


def test_a_failure_is_repaired_and_only_the_fix_lands(project):
    project.check_with("grep -q hello greeting.txt || { echo no greeting; exit 1; }")
    project.agent.script(
        implement=writes("greeting.txt", "helo\n"), repair=writes("greeting.txt", "hello\n")
    )

    project.run("--quick")

    assert "the base is red" in project.last.stderr
    assert project.agent.requests("repair")[0]["input"]["cause"] == "checks"
    assert project.read("greeting.txt") == "hello\n"


def test_no_tree_is_checked_twice_and_never_where_the_agent_writes(project):
    note, places = log_to(project, "checks")
    project.check_with(note)

    project.run()
    project.run()

    assert len(places()) == 3
    assert not set(places()) & {request["cwd"] for request in project.agent.requests()}


def test_what_setup_and_copy_provide_is_there_and_never_committed(project):
    note, places = log_to(project, "setups")
    project.configure(
        workspace={
            "setup": f"{note}; mkdir deps; echo lib > deps/lib; echo noise >> app.txt",
            "copy": ["local/settings.json"],
        },
        checks={"test": "test -e deps/lib -a -e local/settings.json && ! grep noise app.txt"},
    )
    project.write({"local/settings.json": "{}"})
    project.agent.script(implement=runs("cat deps/lib local/settings.json > local/new.txt"))

    project.run("--quick")

    assert project.files() == ["app.txt", "local/new.txt", "prizm.toml"]
    assert project.read("app.txt") == "one\ntwo\nthree\n"
    assert len(places()) == len(set(places())) == 2


def test_what_one_check_leaves_cannot_help_the_next(project):
    project.check_with("test ! -e T-001.txt || test -e leftover; s=$?; touch leftover; exit $s")

    assert project.run("--quick", exits=1)["result"] == "TEST_FAIL"


def test_a_changed_manifest_is_set_up_again_before_it_is_checked(project):
    project.commit({"requirements.txt": "old\n"})
    project.configure(
        workspace={"setup": "cp requirements.txt installed"},
        checks={"test": "cmp requirements.txt installed"},
    )
    project.agent.script(implement=writes("requirements.txt", "new\n"))

    project.run("--quick")

    assert "repair" not in project.agent.steps()


def test_a_failed_setup_is_reported_as_that_and_pays_for_no_turn(project):
    project.configure(workspace={"setup": "echo registry is down; exit 3"})

    status = project.run(exits=1)

    assert (status["status"], status["result"]) == ("blocked", "SETUP_FAILED")
    assert "registry is down" in status["reason"]
    assert project.agent.requests() == []
    project.configure(workspace={"setup": "true"})
    project.prizm("resume", "T-001")


def test_a_test_command_that_is_not_installed_buys_no_repair(project):
    project.check_with("no-such-runner")

    status = project.run("--quick", exits=1)

    assert (status["status"], status["result"]) == ("blocked", "TEST_BLOCKED")
    assert "repair" not in project.agent.steps()


def test_a_change_that_hangs_the_tests_is_repaired(project):
    project.configure(checks={"test": "test ! -e loop || sleep 600", "timeout": 1})
    project.agent.script(implement=writes("loop", ""), repair=runs("mv loop done"))

    project.run("--quick")

    assert "timed out" in project.agent.prompt_of("repair")
    assert project.living_processes() == []


@pytest.mark.parametrize("command", [None, f"{sys.executable} -m unittest"])
def test_no_tests_is_no_pass_and_waits_for_approval(project, command):
    project.check_with(command)

    status = project.run("--quick", exits=1)

    assert (status["status"], status["result"]) == ("blocked", "TEST_BLOCKED")
    assert "no tests ran" in status["reason"]
    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")
    assert "TEST_PASS" not in project.artifact("test-report.md")


def test_the_first_task_that_adds_tests_gives_the_command(project):
    project.check_with(None)
    project.agent.script(
        implement=writes("test_app.py", UNITTEST.format("self.fail('red at first')")),
        repair=writes("test_app.py", UNITTEST.format("self.assertTrue(open('app.txt').read())")),
    )

    project.run("--quick")

    assert "red at first" in project.agent.prompt_of("repair")
    assert "- Result: TEST_PASS" in project.artifact("test-report.md")


def test_an_extra_check_runs_in_its_folder_when_its_paths_are_touched(project):
    note, places = log_to(project, "web")
    extra = {"name": "web", "command": note, "cwd": "apps/web", "paths": ["apps/web/**"]}
    project.commit({"apps/web/index.txt": "a\n"})
    project.configure(checks={"extra": [extra]})
    project.agent.script({"T-002:implement": writes("apps/web/src/new.txt", "b\n")})

    project.run("--quick")
    assert places() == []
    project.run("--quick")
    assert [place.endswith("apps/web") for place in places()] == [True]


@pytest.fixture
def with_submodule(project):
    library = project.tmp / "library"
    library.mkdir()
    (library / "lib.txt").write_text("lib\n")
    for args in (["init", "-q"], ["add", "."], ["commit", "-qm", "Library"]):
        project.git(*args, cwd=library)
    project.git("submodule", "add", "--quiet", str(library), "third party/lib")
    project.commit({})
    library.rename(project.tmp / "out-of-reach")
    project.check_with("test -e 'third party/lib/lib.txt'")
    return project


def test_submodules_are_there_for_the_agent_and_the_checks(with_submodule):
    project = with_submodule
    project.agent.script(implement=runs("cp 'third party/lib/lib.txt' copy.txt"))

    project.run("--quick")

    assert project.read("copy.txt") == "lib\n"
    assert project.git("status", "--porcelain") == ""
    assert project.task_worktrees() == []


@pytest.mark.parametrize("then", ["true", "git commit -qam local"])
def test_an_edit_inside_a_submodule_is_not_silently_dropped(with_submodule, then):
    project = with_submodule
    edit = f"touch new.txt; cd 'third party/lib'; echo more >> lib.txt; {then}"
    project.agent.script(implement=runs(edit))

    assert "third party/lib" in project.run("--quick", exits=1)["reason"]
