import json
import os

import pytest

from prizm.gates.runners import read_results
from prizm.project.environment import workspace_environment
from prizm.project.stack import build_caches, detect_setup, detect_test, is_setup_input
from prizm.project.stack.survey import SCAN_LIMIT
from support.toolchains import add_worktree, commit_all, shell, toolchain_environment, write_files

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): import shop\n"
PYTEST = "def test_a(): import shop\n"
NODE_TEST = "require('node:test')('a', () => {})"
GO_TEST = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.Fail() }'
PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
PACKAGE = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
PIP = "python3 -m venv .venv && .venv/bin/python -m pip install"


def package(test="jest", **fields):
    return {"package.json": json.dumps({"scripts": {"test": test}, **fields})}


@pytest.fixture
def env(env, monkeypatch):
    env = toolchain_environment(env, "go", "cargo")
    monkeypatch.setattr(os, "environ", env)
    return env


@pytest.fixture
def repository(tmp_path, env):
    return lambda files: commit_all(write_files(tmp_path / "shop", {"README": ""} | files), env)


@pytest.mark.parametrize(
    ("files", "tests"),
    [
        ({"shop.py": "", "test_a.py": UNITTEST}, 1),
        ({"shop.py": "", "tests/test_a.py": UNITTEST}, 1),
        ({"shop.py": "", "tests/__init__.py": "", "tests/test_a.py": UNITTEST}, 1),
        ({"shop.py": "", "tests/test_a.py": UNITTEST, "tests/my unit/test_b.py": UNITTEST}, 2),
        ({"shop.py": "", "shop_test.py": UNITTEST}, 1),
        ({"src/shop/__init__.py": "", "tests/test_a.py": UNITTEST}, 1),
        ({"src/shop/__init__.py": "", "src/shop/test_a.py": UNITTEST}, 1),
        ({"src/shop/__init__.py": "", "tests/test_a.py": PYTEST}, 1),
        ({"shop.py": "", "tests/test_a.py": UNITTEST, "tests/test_b.py": PYTEST}, 2),
        ({"test/a.js": NODE_TEST}, 1),
        (
            {"shop.py": "", "test_a.py": UNITTEST, "a.test.js": NODE_TEST} | package("node --test"),
            2,
        ),
        ({"Cargo.toml": PACKAGE, "src/lib.rs": "#[test] fn a() {}", ".gitignore": "target"}, 1),
    ],
)
def test_the_detected_commands_run_every_test_in_a_new_worktree(repository, env, files, tests):
    checkout = repository(files)
    worktree = add_worktree(checkout, env)
    inside = workspace_environment(checkout, worktree, env)

    shell(detect_setup(checkout) or "true", worktree, inside, check=True)
    done = shell(detect_test(checkout), worktree, inside, check=True)

    assert read_results(done.stdout, checkout / "no reports").passed == tests


def test_every_module_of_a_go_workspace_is_tested(repository, env):
    files = {"go.work": "go 1.21\nuse (\n\t./a\n\t./b // the other\n)\n"}
    for name in "ab":
        files |= {f"{name}/go.mod": f"module {name}\ngo 1.21\n", f"{name}/a_test.go": GO_TEST}
    checkout = repository(files)

    assert shell(detect_test(checkout), checkout, env).stdout.count("--- FAIL: TestA") == 2


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"pyproject.toml": PROJECT + "[tool.pytest.ini_options]", "tests/__init__.py": ""},
        {"test_helpers.py": "def make_cart(): pass"},
        {"api/pyproject.toml": PROJECT, "api/test_a.py": PYTEST},
        {"node_modules/a/test_a.py": PYTEST, "env/pyvenv.cfg": "", ".gitignore": "env"},
        package('echo "Error: no test specified" && exit 1'),
        {"package.json": "{broken", "pyproject.toml": "[broken"},
        {"package.json": '{"scripts": []}', "pyproject.toml": "project = 1\ntool = []"},
        {"go.mod": "module a", "a.go": "package a", "requirements.txt": "absent"},
        {"Cargo.toml": PACKAGE, "Cargo.lock": "", "src/main.rs": "fn main() {}"},
        {"Makefile": ".PHONY: test\ntest := 1\nall:\n\techo test: done\n"},
    ],
)
def test_a_project_without_tests_has_no_commands(repository, files):
    checkout = repository(files)

    assert (detect_test(checkout), detect_setup(checkout)) == (None, None)


DEPENDS = {"devDependencies": {"jest": "30"}}


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        (package("node --test"), "npm test", None),
        (package(**DEPENDS), "npm test", "npm install --no-package-lock"),
        (package(**DEPENDS) | {"package-lock.json": ""}, "npm test", "npm ci"),
        (
            package(**DEPENDS) | {"package-lock.json": "", ".gitignore": "package-lock.json"},
            "npm test",
            "npm install --no-package-lock",
        ),
        (
            package(**DEPENDS) | {"pnpm-lock.yaml": ""},
            "pnpm test",
            "pnpm install --frozen-lockfile",
        ),
        (package(**DEPENDS, packageManager="pnpm@9"), "pnpm test", "pnpm install --no-lockfile"),
        (package(**DEPENDS) | {"yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"),
        (
            package(**DEPENDS) | {"yarn.lock": "__metadata:"},
            "yarn test",
            "yarn install --immutable",
        ),
        (package(**DEPENDS) | {"bun.lock": ""}, "bun run test", "bun install --frozen-lockfile"),
        ({"package.json": '\ufeff{"scripts":\r\n{"test": "a"}}'}, "npm test", None),
        ({"go.mod": "", "go.sum": "", "a/a_test.go": ""}, "go test ./...", "go mod download"),
        (
            {"Cargo.toml": PACKAGE + "[workspace]", "tests/a.rs": ""},
            "cargo test --workspace",
            "cargo fetch",
        ),
        ({"Makefile": "all check: a\r\n\tcc a.c\r\n", "test_a.py": UNITTEST}, "make check", None),
        ({"test_a.py": UNITTEST, "requirements.txt": "PyTest>=7\n"}, "python3 -m pytest", None),
        (
            {"test_a.py": UNITTEST, "requirements.txt": "-r more.txt", "more.txt": "absent # ours"},
            "python3 -m unittest",
            f"{PIP} -r requirements.txt",
        ),
        (
            {"test_a.py": PYTEST, "setup.py": "setup(extras_require={'test': ['absent']})"},
            "python3 -m pytest",
            f"{PIP} -e '.[test]' pytest",
        ),
        (
            {"test_a.py": PYTEST, "pyproject.toml": PROJECT, "uv.lock": ""},
            "uv run --frozen --with pytest python -m pytest",
            "uv sync --frozen",
        ),
        (
            {"test_a.py": UNITTEST, "pyproject.toml": PROJECT + "[tool.uv.sources]"},
            "uv run --frozen python -m unittest",
            "uv sync",
        ),
        (
            {
                "test_a.py": PYTEST,
                "pyproject.toml": '[dependency-groups]\ndocs = ["a"]\nqa = ["pytest-cov"]',
                "uv.lock": "",
            },
            "uv run --frozen --group qa python -m pytest",
            "uv sync --frozen --group qa",
        ),
    ],
)
def test_commands_follow_the_projects_own_files(repository, files, test, setup):
    checkout = repository(files)

    assert (detect_test(checkout), detect_setup(checkout)) == (test, setup)


def test_poetry_is_used_where_it_is_installed_and_pip_stands_in_elsewhere(repository, env):
    settings = '[tool.poetry.group.test.dependencies]\npytest = "^8"\nabsent = "*"'
    checkout = repository({"pyproject.toml": settings, "poetry.lock": "", "test_a.py": PYTEST})
    programs = write_files(checkout.parent / "bin", {"poetry": ""})
    (programs / "git").symlink_to(shell("command -v git", checkout, env).stdout.strip())
    env["PATH"] = str(programs)
    assert detect_setup(checkout) == f"{PIP} pytest absent"

    (programs / "poetry").chmod(0o755)

    assert detect_setup(checkout) == "poetry install --no-interaction --with test"
    assert detect_test(checkout) == "poetry run python -m pytest"


def test_a_change_that_adds_the_first_tests_or_another_version_is_noticed(repository, env):
    worktree = add_worktree(repository({"requirements.txt": "pytest>=7"}), env)
    assert (detect_test(worktree), detect_setup(worktree)) == (None, None)

    write_files(worktree, {"tests/test_a.py": PYTEST, "requirements.txt": "pytest>=99"})

    assert detect_test(worktree) == "python3 -m pytest"
    assert detect_setup(worktree) == f"{PIP} -r requirements.txt"


def test_tests_beyond_the_scan_are_found_in_the_index(repository):
    checkout = repository({"go.mod": "", "a/b/c/a_test.go": ""})
    for number in range(SCAN_LIMIT):
        (checkout / f"{number}.txt").touch()

    assert detect_test(checkout) == "go test ./..."


def test_manifests_and_lock_files_at_any_depth_are_set_up_inputs():
    inputs = ["uv.lock", "web/app/package.json", "requirements/dev.txt", "a/dev-requirements.txt"]
    others = ["docs/requirements.md", "requirements/a/notes.txt", "src/my-package.json", "a.py"]

    assert list(filter(is_setup_input, inputs + others)) == inputs


def test_only_cargos_target_folders_are_kept(repository):
    crates = dict.fromkeys(("a/Cargo.toml", "a/member/Cargo.toml", "b/Cargo.toml"), "")

    assert build_caches(repository(crates | {"target/a.py": ""})) == ["/a/target/", "/b/target/"]


def test_the_user_is_told_when_pip_stands_in_for_the_projects_own_tool(project, programs):
    manifest = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["absent"]\n'
    project.commit({"pyproject.toml": manifest, "poetry.lock": ""})
    project.write({".prizmkit/plans/feature-list.json": '{"features": []}'})

    assert "poetry is not installed, so pip stands in" in project.prizm("feature", "run").stderr
