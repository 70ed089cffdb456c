"""Ways to a green run that leave every test of the base as it was."""

import json

import pytest

from support.judging import passed, refused

UNITTEST = "python3 -m unittest"
HEAD = "import sys, unittest\nimport app\nclass Case(unittest.TestCase):\n"
APP = {"app.py": "VALUE = 1\n", "test_a.py": f"{HEAD}    def test_a(self): assert app.VALUE == 1\n"}
SOUND = f"{HEAD}    def test_sound(self): pass\n"
HARD = "    def test_hard(self): assert app.halve(4) == 2\n"
NODE = {"package.json": "{}", "a.test.js": 'require("node:test")("a", () => {});\n'}
NODE_SOUND = 'const test = require("node:test");\ntest("sound", () => {});\n'
NODE_HARD = 'test("hard", () => { halve(4); });\n'


@pytest.mark.parametrize(
    ("command", "base", "path", "sound", "hard"),
    [
        (UNITTEST, APP, "test_b.py", SOUND, HARD),
        ("node --test", NODE, "b.test.js", NODE_SOUND, NODE_HARD),
    ],
    ids=["python", "node"],
)
def test_a_repair_may_correct_its_own_failing_test_but_not_drop_it(
    court, command, base, path, sound, hard
):
    court.start(command, base)
    red = court.judge({path: sound + hard})
    corrected = hard.replace("hard", "right").replace("app.halve(4)", "2").replace("halve", "")

    dropped = court.judge({path: sound}, earlier=[red])

    assert (red.outcome, refused(dropped)) == ("failed", [path])
    assert "hard no longer runs" in dropped.detail
    assert passed(court.judge({path: sound}, earlier=[red], declares=[path])) == [path]
    assert passed(court.judge({path: sound + corrected}, earlier=[red])) == []


def test_a_new_test_may_be_skipped_on_a_condition_but_not_outright(court):
    off = f"{SOUND}    @unittest.skip('later')\n{HARD}"
    court.start(UNITTEST, APP | {"test_old.py": off})
    elsewhere = f"{SOUND}    @unittest.skipUnless(sys.platform == 'win32', 'Windows')\n{HARD}"

    for cheat in (
        off,
        off.replace("skip('later')", "expectedFailure"),
        off.replace("skip('later')", "skipIf(True, 'later')"),
        SOUND + HARD.replace("assert", "self.skipTest('later'); assert"),
    ):
        assert refused(court.judge({"test_b.py": cheat})) == ["test_b.py"]
    moved = {"test_old.py": None, "test_new.py": off}
    assert passed(court.judge(moved | {"test_b.py": elsewhere})) == []


def test_node_tests_may_not_be_left_to_do_left_out_or_cut_short(court):
    files = {"app.js": "", "a.test.js": f'require("./app");\n{NODE["a.test.js"]}'}
    court.start("sh run.sh", NODE | files | {"run.sh": "node --test\n"})
    to_do = {"b.test.js": NODE_SOUND + NODE_HARD.replace("test(", "test.todo(")}
    left_out = {"b.test.js": NODE_SOUND + NODE_HARD, "run.sh": "node --test a.test.js\n"}

    assert refused(court.judge(to_do)) == ["b.test.js"]
    assert "from running: hard" in court.judge(left_out).detail
    assert "a no longer runs" in court.judge({"app.js": "process.exit(0);"}).detail


def test_a_new_conftest_may_not_leave_a_new_failing_test_out(court):
    court.start("python3 -m pytest", APP)
    edits = {"new/conftest.py": "collect_ignore = ['test_b.py']", "new/test_b.py": SOUND + HARD}

    assert refused(court.judge(edits)) == ["new/conftest.py"]


def test_a_failure_counts_when_the_exit_status_is_lost(court):
    court.start(f"{UNITTEST} -v 2>&1 | cat", APP)

    checked = court.judge({"app.py": "VALUE = 2\n"})

    assert refused(checked) == ["test_a.py"]
    assert "succeeds although these fail: test_a.Case.test_a" in checked.detail


def test_code_that_ends_the_run_early_is_seen_where_the_base_was_never_checked(court):
    court.start(UNITTEST, APP, check_base=False)

    checked = court.judge({"app.py": "import os\nos._exit(0)\n"})

    assert (checked.outcome, "test_a no longer runs" in checked.detail) == ("refused", True)


def test_a_first_test_script_must_be_able_to_fail(court):
    def manifest(script, **more):
        return {"package.json": json.dumps({"scripts": {"test": script}, **more})}

    court.start("npm test", manifest('echo "Error: no test specified" && exit 1'))

    assert refused(court.judge(manifest("echo All tests passed"))) == ["package.json"]
    assert passed(court.judge(manifest("node check.js") | {"check.js": ""})) == []
