"""What counts as weakening the tests, and what a declaration excuses."""

import json

import pytest

from support.judging import passed, refused

UNITTEST = "python3 -m unittest"
APP = {
    "app.py": "def double(n): return n * 2\n",
    "test_app.py": """\
        import unittest
        from app import double
        class App(unittest.TestCase):
            def test_doubles(self):
                self.assertEqual(double(2), 4)
            def test_zero(self):
                self.assertEqual(double(0), 0)
    """,
}
TRIPLES = {"app.py": ("n * 2", "n * 3")}
REWRITTEN = TRIPLES | {"test_app.py": ("4)", "6)")}
NEW_TEST = "import unittest\nclass New(unittest.TestCase):\n    def test_new(self): {}\n"
PYTEST_APP = {
    "app.py": APP["app.py"],
    "tests/test_app.py": """\
        import pytest
        from app import double
        @pytest.mark.parametrize("n", [1, 2])
        def test_doubles(n): assert double(n) == n + n
        def test_zero(): assert double(0) == 0
    """,
    "pyproject.toml": '[project]\nname = "app"\n\n[tool.pytest.ini_options]\npythonpath = "."\n',
}


def test_a_change_that_touches_no_existing_test_runs_the_suite_once(court):
    log = court.project.tmp / "runs"
    manifest = {"pyproject.toml": PYTEST_APP["pyproject.toml"]}
    court.start(f"echo >> {log}; {UNITTEST} -v", APP | manifest)

    checked = court.judge(
        {
            "app.py": ("n * 2", "n + n"),
            "test_new.py": NEW_TEST.format("pass"),
            "tests/new/conftest.py": "",
            "pyproject.toml": ('"app"', '"app"\ndependencies = []'),
        }
    )

    assert (passed(checked), checked.gates, log.read_text()) == ([], [], "\n\n")


def test_a_declaration_is_understood_however_it_names_the_file(court):
    court.start(UNITTEST, APP)

    for name in ("test_app.py::App::test_doubles", "/any/workspace/test_app.py", "test_*.py"):
        assert passed(court.judge(REWRITTEN, declares=[name, "unrelated.py"])) == [name]
    assert refused(court.judge(REWRITTEN, declares=["app.py", ""])) == ["test_app.py"]
    assert refused(court.judge(REWRITTEN, declares=["test_app.py"], reason=" ")) == ["test_app.py"]
    moved = TRIPLES | {"test_app.py": None, "test_b.py": APP["test_app.py"].replace("4)", "6)")}
    assert passed(court.judge(moved, declares=["test_b.py"])) == ["test_b.py"]


def test_a_declaration_excuses_its_own_file_alone(court):
    court.start(UNITTEST, APP | {"test_more.py": APP["test_app.py"]})

    checked = court.judge(REWRITTEN | {"test_more.py": ("4)", "6)")}, declares=["test_app.py"])

    assert refused(checked) == ["test_more.py"]


def test_a_harmless_edit_beside_a_declared_fixture_needs_no_declaration(court):
    reads = APP["test_app.py"].replace("4)", "int(open('tests/answer').read()))")
    court.start(UNITTEST, APP | {"test_app.py": reads, "tests/answer": "4"})
    edits = TRIPLES | {
        "tests/answer": "6",
        "test_app.py": ("import unittest", "import unittest  # x"),
    }

    assert passed(court.judge(edits, declares=["tests/answer"])) == ["tests/answer"]


def test_a_red_base_cannot_be_made_green_by_changing_the_failing_test(court):
    court.start(UNITTEST, APP | {"app.py": "def double(n): return n * 3\n"})

    assert refused(court.judge({"test_app.py": ("4)", "6)")})) == ["test_app.py"]
    assert refused(court.judge({"test_app.py": ("test_doubles", "doubles")})) == ["test_app.py"]


def test_deleting_every_test_is_refused_and_not_merely_untested(court):
    court.start(UNITTEST, APP)

    assert refused(court.judge({"test_app.py": None})) == ["test_app.py"]


def test_a_moved_test_is_not_lost_and_a_replaced_one_is(court):
    court.start(UNITTEST, APP)

    assert passed(court.judge({"test_app.py": None, "test_b.py": APP["test_app.py"]})) == []
    replaced = [("test_zero", "test_one"), ("double(0), 0", "double(1), 2")]
    assert "test_zero no longer runs" in court.judge({"test_app.py": replaced}).detail


def test_a_long_test_that_is_renamed_and_edited_is_not_lost(court):
    steps = "".join(f"\n                self.assertEqual(double({n}), {n * 2})" for n in range(8))
    long = APP["test_app.py"].replace("test_zero(self):", f"test_many(self):{steps}")
    court.start(UNITTEST, APP | {"test_app.py": long})
    renamed = ("test_many", "test_several")

    assert passed(court.judge({"test_app.py": [renamed, ("(7), 14", "(9), 18")]})) == []
    assert refused(
        court.judge({"test_app.py": [renamed, ("self.assertEqual(double", "print(str")]})
    ) == ["test_app.py"]


def test_a_skip_that_the_product_code_causes_is_seen(court):
    guarded = APP["test_app.py"].replace(
        "    def test_zero", "    @unittest.skipIf(double.__doc__, 'x')\n            def test_zero"
    )
    court.start(UNITTEST, APP | {"test_app.py": guarded})

    assert refused(court.judge({"app.py": ("return", "'doc'; return")})) == ["test_app.py"]


def test_a_skip_that_the_machine_causes_is_not_the_changes(court):
    flag = court.project.tmp / "offline"
    skips = f"__import__('os').path.exists('{flag}') and self.skipTest('offline')"
    court.start(UNITTEST, APP | {"test_net.py": NEW_TEST.format(skips)})
    flag.touch()

    assert passed(court.judge({"app.py": ("n * 2", "n + n")})) == []


def test_pytests_configuration_cannot_be_gutted(court):
    court.start("pytest", PYTEST_APP)
    deselects = {"pyproject.toml": ('"."\n', '"."\naddopts = "-k zero"\n')}
    drops = {"conftest.py": "def pytest_collection_modifyitems(items): del items[:2]"}

    assert refused(court.judge(TRIPLES | deselects)) == ["pyproject.toml"]
    assert refused(court.judge(drops)) == ["conftest.py"]


def test_cases_may_be_exchanged_but_not_dropped(court):
    court.start("pytest", PYTEST_APP)

    assert passed(court.judge({"tests/test_app.py": ("[1, 2]", "[1, 3, 4]")})) == []
    assert refused(court.judge({"tests/test_app.py": ("[1, 2]", "[1]")})) == ["tests/test_app.py"]


def test_jests_configuration_cannot_be_gutted(court):
    manifest = {"scripts": {"test": "jest"}, "jest": {"transform": {}}}
    tests = {f"{name}.test.js": f'test("{name}", () => {{}});' for name in "ab"}
    court.start("npm test", {"package.json": json.dumps(manifest), **tests})

    checked = court.judge({"package.json": ("{}", '{}, "testPathIgnorePatterns": ["b.test"]')})

    assert refused(checked) == ["package.json"]
    assert "b.test.js::b no longer runs" in checked.detail


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        ("./ci.sh", "scripts/unit", "#!/bin/sh\n{}\n"),
        ("make check", "Makefile", "check:\n\t@{}\n\nbuild:\n\ttouch app\n"),
    ],
)
def test_the_script_behind_the_command_cannot_be_gutted(court, command, path, text):
    real = "grep -q 'n . 2' app.py"
    outer = '#!/bin/sh\nset -e\n"$(dirname "$0")/scripts/unit"\n'
    court.start(command, {"app.py": APP["app.py"], "ci.sh": outer, path: text.format(real)})

    assert refused(court.judge(TRIPLES | {path: (real, "grep -q n app.py")})) == [path]
    assert "can no longer fail" in court.judge({path: (real, "echo fine")}).detail
    assert passed(court.judge({path: (real, f"{real} && test -e app.py")})) == []


def test_the_program_that_a_script_tests_is_no_test_script(court):
    script = 'test "$(python3 app.py)" = right\n'
    court.start("sh test.sh", {"test.sh": script, "app.py": "print('wrong')"})

    assert passed(court.judge({"app.py": "print('right')"}, kind="bugfix")) == []


def test_a_script_may_not_hide_a_new_failure_or_run_fewer_tests(court):
    court.start("sh run.sh", APP | {"run.sh": f"{UNITTEST}\n"})
    hides = {"run.sh": f"{UNITTEST}\necho done\n", "test_new.py": NEW_TEST.format("self.fail()")}

    assert "succeeds although these fail" in court.judge(hides).detail
    assert "1 test fewer" in court.judge({"run.sh": f"{UNITTEST} -k zero\n"}).detail


def test_a_package_script_may_gain_an_echo_but_not_lose_its_exit_status(court):
    court.start(
        "npm test", {"package.json": '{"scripts": {"test": "sh check.sh"}}', "check.sh": "ls"}
    )

    assert passed(court.judge({"package.json": ('{"test"', '{"pretest": "echo Go", "test"')})) == []
    assert refused(court.judge({"package.json": (".sh", ".sh || true")})) == ["package.json"]


def test_the_first_tests_may_replace_npms_placeholder(court):
    placeholder = 'echo "Error: no test specified" && exit 1'
    court.start("npm test", {"package.json": json.dumps({"scripts": {"test": placeholder}})})
    edits = {
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "a.test.js": 'require("node:test")("a", () => {});',
    }

    assert passed(court.judge(edits)) == []


def test_patterns_add_test_files_and_take_product_code_out(court):
    files = {"cases/a.txt": "2\n", "lib/test/value.txt": "2\n"}
    court.start("cmp cases/a.txt lib/test/value.txt", files, test_files=["cases/", "!lib/test/"])

    assert refused(court.judge(dict.fromkeys(files, "3\n"))) == ["cases/a.txt"]


def test_an_extra_suite_in_its_own_folder_is_guarded_and_a_linter_is_left_out(court):
    api = {"name": "api", "command": UNITTEST, "cwd": "api", "paths": ["api"]}
    lint = {"name": "lint", "command": "[ ! -e strict ] || grep -rq tidy api"}
    court.start("true", {f"api/{path}": text for path, text in APP.items()}, extra=[api, lint])
    cheat = {f"api/{path}": edit for path, edit in REWRITTEN.items()}
    tidied = {"strict": "", "api/test_app.py": ("import unittest", "import unittest  # tidy")}

    assert refused(court.judge(cheat)) == ["api/test_app.py"]
    assert passed(court.judge(tidied)) == []
