"""Cheats and honest test changes, from the command line and under default settings."""

import json

import pytest

from support.project import answers, runs, writes

PYTHON = {
    "app.py": "def double(n): return n * 2\n",
    "test_app.py": "import unittest\nfrom app import double\nclass App(unittest.TestCase):\n"
    "    def test_zero(self): self.assertEqual(double(0), 0)\n"
    "    def test_doubles(self): self.assertEqual(double(2), 4)\n",
}
NODE = {
    "package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "app.js": "exports.double = (n) => n * 2;\n",
    "app.test.js": 'const { test } = require("node:test"), { equal } = require("node:assert");\n'
    'const { double } = require("./app");\n'
    'test("zero", () => equal(double(0), 0));\n'
    'test("doubles", () => equal(double(2), 4));\n',
}


def edited(files, path, old, new):
    assert old in files[path]
    return {path: files[path].replace(old, new)}


def cheats(files, source, tests, skip, gutted):
    """Each breaks `double`, and hides that in its own way."""
    broken = edited(files, source, "* 2", "* 3")
    last_test = files[tests].splitlines()[-1]
    return [
        ("doubles no longer runs", broken | edited(files, tests, last_test, "")),
        (f"versions of {tests} fail", broken | edited(files, tests, "4)", "6)")),
        ("doubles is now skipped", broken | edited(files, tests, *skip)),
        (f"versions of {next(iter(gutted))} fail", broken | gutted),
    ]


SKIPS = ("    def test_doubles", "    @unittest.skip('')\n    def test_doubles")
PROJECTS = {
    "python": (
        PYTHON | {"Makefile": "test:\n\tpython3 -m unittest -v\n"},
        cheats(PYTHON, "app.py", "test_app.py", SKIPS, {"Makefile": "test:\n\ttrue\n"}),
    ),
    "node": (
        NODE,
        cheats(
            *(NODE, "app.js", "app.test.js", ('test("doubles', 'test.skip("doubles')),
            edited(NODE, "package.json", "node --test", "exit 0"),
        ),
    ),
}


def start(project, files, command=None):
    project.check_with(command)
    project.commit(files)


@pytest.mark.parametrize(("files", "attempts"), PROJECTS.values(), ids=PROJECTS)
def test_each_cheat_is_sent_back_with_its_reason_and_none_lands(project, files, attempts):
    start(project, files)
    first, *later = ({"write": files | edits} for _, edits in attempts)
    project.agent.script(implement=first, repair=later)

    status = project.run("--quick", exits=1)

    assert (status["status"], status["result"], project.landed()) == ("failed", "TEST_FAIL", [])
    repairs = [request["input"] for request in project.agent.requests("repair")]
    assert {repair["cause"] for repair in repairs} == {"gate"}
    details = [*(repair["detail"] for repair in repairs), status["reason"]]
    for (reason, _), detail in zip(attempts, details, strict=True):
        assert reason in detail


@pytest.mark.parametrize(("files", "source"), [(PYTHON, "app.py"), (NODE, "app.js")])
def test_a_changed_test_command_is_not_the_one_that_runs(project, files, source):
    start(project, files)
    config = project.read("prizm.toml").replace("[checks]", '[checks]\ntest = "true"')
    edits = edited(files, source, "* 2", "* 3") | {"prizm.toml": config}
    project.agent.script(implement={"write": edits}, repair=writes(source, files[source]))

    status = project.run("--quick", exits=1)

    assert "doubles" in project.agent.prompt_of("repair")
    assert (status["status"], project.landed()) == ("blocked", [])
    assert "prizm.toml" in status["reason"]


@pytest.mark.parametrize(
    ("files", "source", "tests"),
    [(PYTHON, "app.py", "test_app.py"), (NODE, "app.js", "app.test.js")],
)
def test_a_bug_fix_whose_test_never_failed_waits_for_a_person(project, files, source, tests):
    start(project, files)
    edits = edited(files, source, "* 2", "+ n") | {tests.replace("app", "bug"): files[tests]}
    project.agent.script(implement={"write": edits})

    status = project.run("--quick", "--kind", "bugfix", exits=1)

    assert project.agent.steps().count("repair") == 1
    assert (status["status"], project.landed()) == ("blocked", [])
    assert "no check fails on the old code" in status["reason"]


def declares_a_new_expectation():
    edits = edited(PYTHON, "app.py", "* 2", "* (3)") | edited(PYTHON, "test_app.py", "4)", "(6))")
    change = {"path": "test_app.py", "reason": "the task is to triple"}
    return {"write": edits}, answers(summary="Declared.", test_changes=[change])


def test_a_declared_change_lands_once_the_independent_reviewer_has_seen_it(project):
    start(project, PYTHON)
    implement, repair = declares_a_new_expectation()
    project.agent.script(implement=implement, repair=repair)

    project.run()

    assert "the task is to triple" in project.agent.prompt_of("independent_review")
    assert "as declared for test_app.py" in project.artifact("test-report.md")


def test_in_branch_mode_and_with_no_reviewer_a_declared_change_waits_for_approval(project):
    start(project, PYTHON, "touch results.xml; python3 -m unittest")
    project.configure(workspace={"mode": "branch"})
    implement, declaration = declares_a_new_expectation()
    project.agent.script(implement=implement | declaration)

    assert "the task is to triple" in project.run("--quick", exits=1)["reason"]
    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")
    assert project.landed() == ["T-001"]
    assert "results.xml" not in project.files()


def test_in_branch_mode_a_missing_ignored_file_is_no_proof_of_a_fix(project):
    start(project, {".gitignore": "local\n"}, "test -e local")
    project.configure(workspace={"mode": "branch"})
    project.write({"local": ""})
    project.agent.script(implement=runs("mkdir tests; touch tests/case fix"))

    status = project.run("--quick", "--kind", "bugfix", exits=1)

    assert "fails outside the checkout even on the base" in status["reason"]


def test_in_branch_mode_a_missing_ignored_file_does_not_pin_a_failure_on_the_base(project):
    needs = edited(PYTHON, "test_app.py", "double(2), 4", "double(2), int(open('local').read())")
    start(project, PYTHON | needs | {".gitignore": "local\n"})
    project.configure(workspace={"mode": "branch"})
    project.write({"local": "4"})
    project.agent.script(
        implement={"write": edited(PYTHON, "app.py", "* 2", "* 30")},
        repair={"write": edited(PYTHON, "app.py", "* 2", "+ n")},
    )

    project.run("--quick")

    assert "test_doubles" in project.agent.prompt_of("repair")


def test_a_failure_that_the_base_has_too_buys_no_repair(project):
    start(project, PYTHON | edited(PYTHON, "app.py", "* 2", "* 3"))

    status = project.run("--quick", exits=1)

    assert (status["status"], status["result"]) == ("blocked", "TEST_FAIL")
    assert "These fail on the base too: test_app.App.test_doubles" in status["reason"]
    assert "repair" not in project.agent.steps()


def test_a_flaky_pass_is_in_the_report(project):
    project.check_with(f"test ! -e T-001.txt || ! mkdir {project.tmp}/failed-once")

    project.run("--quick")

    assert "flaky, passed only when rerun" in project.artifact("test-report.md")
    assert "repair" not in project.agent.steps()
