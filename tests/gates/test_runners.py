import json
from dataclasses import dataclass

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.gates.runners import (
    TestResults,
    instrument,
    is_runner_config,
    is_test_file,
    no_tests_ran,
    read_results,
    rerun_failed,
)
from support.toolchains import shell, toolchain_environment, write_files

PYTEST = """\
    import pytest
    def test_adds(): pass
    @pytest.mark.skip
    def test_later(): pass
    class TestCart:
        @pytest.mark.parametrize("item", ["a.b c"])
        def test_total(self, item): assert False
"""
UNITTEST = """\
    import unittest
    class Cart(unittest.TestCase):
        def test_adds(self):
            "A description."
            print("chatter", flush=True)
        @unittest.skip("not yet")
        def test_later(self): pass
        def test_total(self):
            for item in (1, 2):
                with self.subTest(item): self.fail()
        def test_total_again(self): pass
"""
JAVASCRIPT = """\
    describe("cart", () => {
      test("adds", () => {});
      test.skip("later", () => {});
      test("total > 0 (it's #1)", () => { throw new Error("wrong"); });
    });
"""
NODE_IMPORT = '    const { describe, test } = require("node:test");\n'
GO_MOD = {"go.mod": "module example.invalid/shop\ngo 1.21\n"}
GO = """\
    package cart
    import ("fmt"; "testing")
    func TestAdds(t *testing.T) { fmt.Print("chatter") }
    func TestLater(t *testing.T) { t.Skip() }
    func TestTotal(t *testing.T) { t.Run("a b", func(t *testing.T) { t.Fail() }) }
"""
GO_SKIP = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.Skip() }'
CARGO_TOML = {"Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'}


def script(command):
    return {"package.json": json.dumps({"scripts": {"test": command}})}


@dataclass
class Run:
    exit_code: int
    output: str
    results: TestResults

    @property
    def outcomes(self):
        return {test_id: test.outcome for test_id, test in self.results.tests.items()}

    @property
    def counts(self):
        return self.results.passed, self.results.failed, self.results.skipped

    @property
    def executed(self):
        return {test_id for test_id, outcome in self.outcomes.items() if outcome != "skipped"}


class Project:
    def __init__(self, tmp_path, env):
        self.folder, self.reports = tmp_path / "my shöp", tmp_path / "the repörts"
        self.env = env

    def run(self, command, files=None):
        write_files(self.folder, files or {})
        command, env = instrument(command, self.folder, self.env, self.reports)
        done = shell(command, self.folder, env)
        return Run(done.returncode, done.stdout, read_results(done.stdout, self.reports))

    def rerun(self, command, run):
        narrowed = rerun_failed(command, run.results, self.folder, self.env)
        return narrowed and self.run(narrowed[0])


@pytest.fixture
def project(tmp_path, env):
    env = toolchain_environment(env, "jest", "vitest", "go", "cargo")
    return Project(tmp_path, env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})


def test_pytest_names_each_test_and_reruns_the_failed_one(project):
    command = "python3 -m pytest tests"
    run = project.run(command, {"tests/test_cart.py": PYTEST})

    failed = "tests/test_cart.py::TestCart::test_total[a.b c]"
    assert run.outcomes == {
        "tests/test_cart.py::test_adds": "passed",
        "tests/test_cart.py::test_later": "skipped",
        failed: "failed",
    }
    assert run.counts == (1, 1, 1)
    assert run.results.complete
    assert run.results.tests[failed].file == "tests/test_cart.py"
    assert msgspec.json.decode(msgspec.json.encode(run.results), type=TestResults) == run.results
    assert project.rerun(command, run).executed == {failed}


def test_pytest_behind_make_in_a_subfolder_is_read_but_not_narrowed(project):
    files = {"api/test_cart.py": PYTEST, "Makefile": "test:\n\tcd api && pytest\n"}
    run = project.run("make test", files)

    assert run.outcomes["api/test_cart.py::test_adds"] == "passed"
    assert project.rerun("make test", run) is None


def test_a_projects_own_junit_report_is_still_written(project):
    files = {"test_cart.py": PYTEST, "pytest.ini": "[pytest]\naddopts = --junitxml=own.xml"}
    run = project.run("pytest", files)

    assert "test_adds" in (project.folder / "own.xml").read_text()
    assert run.outcomes["test_cart.py::test_adds"] == "passed"


def test_a_report_that_covers_one_of_two_runs_is_not_called_complete(project):
    files = {"test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): pass"}
    run = project.run("pytest test_a.py; pytest test_b.py", files)

    assert run.counts == (2, 0, 0)
    assert not run.results.complete


def test_the_last_runs_report_is_not_taken_for_this_ones(project):
    project.run("pytest", {"test_cart.py": PYTEST})

    assert project.run("echo fine").results is None


def test_unittest_names_each_test_and_reruns_the_failed_one(project):
    command = "python3 -m unittest discover -s tests"
    run = project.run(command, {"tests/test_cart.py": UNITTEST})

    assert run.outcomes == {
        "test_cart.Cart.test_adds": "passed",
        "test_cart.Cart.test_later": "skipped",
        "test_cart.Cart.test_total": "failed",
        "test_cart.Cart.test_total_again": "passed",
    }
    assert run.counts == (2, 1, 1)
    assert run.results.complete
    assert run.results.tests["test_cart.Cart.test_adds"].file == "tests/test_cart.py"
    assert project.rerun(command, run).executed == {"test_cart.Cart.test_total"}


def test_unittest_behind_a_script_names_only_its_failures(project):
    run = project.run("sh check.sh", {"test_cart.py": UNITTEST, "check.sh": "python3 -m unittest"})

    assert run.outcomes == {"test_cart.Cart.test_total": "failed"}
    assert not run.results.complete


@pytest.mark.parametrize("runner", ["jest", "vitest run --globals"])
def test_jest_and_vitest_name_each_test_and_rerun_the_failed_one(project, runner):
    files = {"src/cart.test.js": JAVASCRIPT, "other.test.js": "test('other', () => {})"}
    run = project.run("npm test", files | script(runner))

    failed = "src/cart.test.js::cart > total > 0 (it's #1)"
    assert run.outcomes == {
        "src/cart.test.js::cart > adds": "passed",
        "src/cart.test.js::cart > later": "skipped",
        failed: "failed",
        "other.test.js::other": "passed",
    }
    assert run.counts == (2, 1, 1)
    assert run.results.complete
    assert "wrong" in run.output
    assert project.rerun("npm test", run).executed == {failed}
    assert {path.name for path in project.folder.iterdir()} - {"node_modules"} == {
        *("package.json", "src", "other.test.js")
    }


@pytest.mark.parametrize("runner", ["jest", "vitest run"])
def test_a_file_that_does_not_load_is_a_failure_even_behind_a_script(project, runner):
    files = {"a.test.js": "missing()", "check.sh": f"{runner} | cat", "package.json": "{}"}
    run = project.run("sh check.sh", files)

    assert run.outcomes == {"a.test.js": "failed"}
    assert not no_tests_ran(run.exit_code, run.output)


def test_vitest_keeps_the_reporters_in_its_configuration(project):
    config = "export default {test: {globals: true, reporters: ['dot', 'tap-flat']}}"
    files = {"cart.test.js": JAVASCRIPT, "vitest.config.mjs": config, "package.json": "{}"}
    run = project.run("vitest run", files)

    assert "TAP version 13" in run.output
    assert run.counts == (1, 1, 1)
    assert not run.results.complete


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_node_test_names_each_test(project, reporter):
    files = {"cart.test.js": NODE_IMPORT + JAVASCRIPT}
    run = project.run(f"node --test --test-reporter={reporter}", files)

    assert run.outcomes == {
        "cart > adds": "passed",
        "cart > later": "skipped",
        "cart > total > 0 (it's #1)": "failed",
    }
    assert run.counts == (1, 1, 1)
    assert run.results.complete


@pytest.mark.parametrize("command", ["go test ./...", "go test -json ./..."])
def test_go_names_each_test_and_reruns_the_failed_one(project, command):
    run = project.run(command, GO_MOD | {"cart/cart_test.go": GO, "shop.go": "package shop"})

    cart = "example.invalid/shop/cart"
    failed = {f"{cart}::TestTotal": "failed", f"{cart}::TestTotal/a_b": "failed"}
    assert run.outcomes == {f"{cart}::TestAdds": "passed", f"{cart}::TestLater": "skipped"} | failed
    assert run.results.complete
    assert run.results.tests[f"{cart}::TestAdds"].file == "cart/cart_test.go"
    assert project.rerun(command, run).outcomes == failed


def test_flags_saved_with_go_env_still_apply(project):
    files = GO_MOD | {"cart_test.go": "//go:build slow\n\n" + GO_SKIP}
    shell("go env -w GOFLAGS=-tags=slow", project.folder.parent, project.env, check=True)

    assert project.run("go test .", files).outcomes == {"example.invalid/shop::TestA": "skipped"}


def test_cargo_names_each_test_in_every_program_and_reruns_the_failed_one(project):
    files = {
        "src/lib.rs": "mod cart;\n/// ```\n/// assert!(true);\n/// ```\npub fn pay() {}",
        "src/cart.rs": "mod tests { #[test] fn total() { panic!() }"
        "#[test] #[ignore] fn later() {} }",
        "tests/api.rs": "#[test] #[should_panic] fn refuses() { panic!() }",
    }
    run = project.run("cargo test", CARGO_TOML | files)

    failed = "shop src/lib.rs::cart::tests::total"
    assert run.outcomes == {
        failed: "failed",
        "shop src/lib.rs::cart::tests::later": "skipped",
        "api tests/api.rs::refuses": "passed",
        "shop src/lib.rs - pay": "passed",
    }
    assert run.results.complete
    assert run.results.tests[failed].file == "src/cart.rs"
    assert project.rerun("cargo test", run).executed == {failed}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest -x", {"test_a.py": "def test_a(): assert 0\ndef test_b(): assert 0"}),
        ("pytest", {"test_a.py": "import missing", "test_cart.py": PYTEST}),
        ("pytest && false", {"test_cart.py": PYTEST}),
        ("python3 -m unittest -f", {"test_cart.py": UNITTEST}),
        ("python3 -m unittest", {"test_cart.py": UNITTEST, "test_a.py": "import missing"}),
        ("npm test", {"a.test.js": JAVASCRIPT} | script("jest && false")),
        ("jest --coverage", {"a.test.js": JAVASCRIPT, "package.json": "{}"}),
        (
            "vitest run",
            {
                "a.test.js": "test('a', () => missing()); test('b', () => missing())",
                "vitest.config.mjs": "export default {test: {globals: true, bail: 1}}",
                "package.json": "{}",
            },
        ),
        ("go test .", GO_MOD | {"a_test.go": GO.replace("t.Skip()", "panic(1)")}),
    ],
)
def test_no_partial_rerun_where_it_would_leave_something_unproven(project, command, files):
    run = project.run(command, files)

    assert run.results.failed
    assert project.rerun(command, run) is None


SKIPPED_UNITTEST = "import unittest\nclass T(unittest.TestCase):\n def test_a(s): s.skipTest('')"
SKIPPED_JS = {"a.test.js": "test.skip('a', () => {}); test.todo('b')", "package.json": "{}"}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest --color=yes", {}),
        ("make test", {"Makefile": "test:\n\tpytest -q\n"}),
        ("pytest -k nothing", {"test_cart.py": PYTEST}),
        ("pytest -k later", {"test_cart.py": PYTEST}),
        ("pytest -qq -k later", {"test_cart.py": PYTEST}),
        ("python3 -m unittest", {}),
        ("python3 -m unittest", {"test_a.py": SKIPPED_UNITTEST}),
        ("jest --colors", {"package.json": "{}"}),
        ("jest --passWithNoTests", {"package.json": "{}"}),
        ("jest --colors", SKIPPED_JS),
        ("FORCE_COLOR=1 vitest run", {}),
        ("vitest run --passWithNoTests", {}),
        ("vitest run --globals", SKIPPED_JS),
        ("node --test", {}),
        ("node --test --test-reporter=spec", {"a.test.js": "require('node:test').skip('a')"}),
        ("go test ./...", GO_MOD),
        ("go test ./...", GO_MOD | {"a/a.go": "package a", "b/b_test.go": "package b"}),
        ("go test -cover ./...", GO_MOD | {"a.go": "package a\nfunc A() { print() }"}),
        ("go test ./...", GO_MOD | {"a_test.go": GO_SKIP}),
        ("cargo test", CARGO_TOML | {"src/lib.rs": "#[test] #[ignore] fn a() {}"}),
    ],
)
def test_an_empty_run_is_recognised(project, command, files):
    run = project.run(command, files)

    assert no_tests_ran(run.exit_code, run.output), run.output


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("true", {}),
        ("exit 5", {}),
        ("python3 -m unittest; pytest -qq", {"a_test.py": "def test_a(): pass"}),
        ("pytest", {"test_a.py": "import missing"}),
        ("pytest -s", {"test_a.py": "def test_a(): print('\\nRan 0 tests in 0.0s\\n\\nOK')"}),
        ("node --test && echo '  3 passing (2ms)'", {}),
        ("pytest -k later && exit 1", {"test_cart.py": PYTEST}),
        ("go test ./...", GO_MOD | {"a/a.go": "package a", "b/b_test.go": "package b\nbroken"}),
        ("GOFLAGS= go test ./... -run Adds", GO_MOD | {"a/a.go": "package a", "c_test.go": GO}),
        ("cargo test", CARGO_TOML | {"src/lib.rs": "", "tests/a.rs": "#[test] fn a() {}"}),
        ("cargo test", CARGO_TOML | {"src/lib.rs": "broken"}),
    ],
)
def test_a_run_with_a_test_or_another_failure_is_not_empty(project, command, files):
    run = project.run(command, files)

    assert not no_tests_ran(run.exit_code, run.output), run.output


def test_an_empty_unittest_run_as_python_3_12_reports_it():
    assert no_tests_ran(5, "\r\n" + "-" * 70 + "\r\nRan 0 tests in 0.000s\r\n\r\nNO TESTS RAN\r\n")


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "python3 -m unittest | tee log",
        "python3 -m unittest # all",
        "echo python3 -m unittest",
        "sh -c 'true && cargo test'",
        "cargo test $FLAGS",
        "docker run image cargo test",
    ],
)
def test_a_command_that_is_not_fully_understood_stays_as_written(tmp_path, command):
    assert instrument(command, tmp_path, {}, tmp_path / "reports")[0] == command


FRAGMENTS = [
    *(
        "Ran 1 test in 0.1s\n",
        "OK",
        "FAILED (errors=3)",
        "test_a (a.B.test_a) ... ok",
        "FAIL: x (y)",
    ),
    *("1 passed in 0.1s", "rootdir: /", "Test Suites: 1 total", "Tests: 2 failed, 1 total"),
    *("Test Files  no tests", "Tests  no tests", "# tests 1\n# pass 1", "TAP version 13"),
    *("  not ok 1 - a", "# Subtest: a", "--- PASS: A (0.0s)", "ok  \t../a\t0.1s", '{"Time":'),
    *("  Running a.rs (a-1f)", "  Doc-tests a", "test a::b ... ok", "- generated xml file: / -"),
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=10)))
def test_any_output_can_be_read_and_a_pass_is_never_an_empty_run(tmp_path, lines):
    output = "\n".join(lines)
    instrument("true", tmp_path, {}, tmp_path / "reports")
    read_results(output, tmp_path / "reports")

    assert not no_tests_ran(0, f"{output}\n\x1b[32m2 passed in 0.1s")


def test_test_files_and_runner_settings_are_told_from_source():
    tests = ["tests/data/a.json", "pkg/test_a.py", "src/a.spec.tsx", "a/__snapshots__/a.snap"]
    tests += ["cart/cart_test.go", "cart/testdata/a.txt", "crates/a/tests/api.rs"]
    settings = ["a/conftest.py", "pytest.ini", "web/vitest.config.ts", "a/.cargo/config.toml"]
    source = ["src/contest.py", "src/latest.js", "test_bench/a.py", "src/lib.rs", "bin/test"]

    assert list(filter(is_test_file, tests + settings + source)) == tests
    assert list(filter(is_runner_config, tests + settings + source)) == settings


def test_a_configuration_can_add_patterns():
    assert is_test_file("spec/models/a_spec.rb", ["spec/**/*_spec.rb"])
    assert not is_test_file("lib/spec/a_spec.rb", ["spec/**/*_spec.rb"])
    assert is_runner_config("a/.rspec", [".rspec"])
