"""In each project the checkout's code says "checkout", and the worktree's says "worktree"."""

import json
import os
import sys
from pathlib import Path

import pytest

from prizm.project.environment import workspace_environment
from prizm.project.stack import detect_setup, detect_test
from support.project import Project, answers, writes
from support.toolchains import add_worktree, commit_all, shell, toolchain_environment, write_files

BASE_PYTHON = Path(sys._base_executable)
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
HATCH = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
LAYOUTS = {
    "path file": ("src/shop", SETUPTOOLS, "-e ."),
    "setuptools finder": ("shop", SETUPTOOLS + '[tool.setuptools]\npackages = ["shop"]', "-e ."),
    "hatch finder": (
        "src/shop",
        HATCH + "[tool.hatch.build]\ndev-mode-exact = true",
        "-e . editables",
    ),
    "installed copy": ("src/shop", SETUPTOOLS, "."),
}
# From elsewhere, or the current folder would supply the right code by luck.
WHERE = "cd / && python3 -c 'import shop; print(shop.WHERE)'"


@pytest.fixture
def env(env, monkeypatch):
    env = toolchain_environment(env) | {"PYTHONDONTWRITEBYTECODE": "1"}
    monkeypatch.setattr(os, "environ", env)
    return env


@pytest.fixture
def checkout(tmp_path):
    return tmp_path / "my shöp"


def python_project(checkout, env, layout, install, settings=""):
    package, build, _ = LAYOUTS[layout]
    files = {
        "pyproject.toml": f'{PROJECT}{settings}\n[project.scripts]\nshop = "shop:main"\n{build}',
        f"{package}/__init__.py": 'WHERE = "checkout"\ndef main(): print(WHERE)\n',
        "tests/test_shop.py": "import shop\ndef test_where(): assert shop.WHERE == 'checkout'\n",
        ".gitignore": ".venv\nbuild\n*.egg-info\n.pytest_cache\n",
    }
    shell(install, write_files(checkout, files), env, check=True)
    return changed_worktree(checkout, env, f"{package}/__init__.py")


def changed_worktree(checkout, env, source):
    worktree = add_worktree(commit_all(checkout, env), env)
    (worktree / source).write_text((checkout / source).read_text().replace("checkout", "worktree"))
    return worktree


def pip_project(checkout, env, layout="path file", venv=".venv"):
    arguments = f"-p {venv} pytest {LAYOUTS[layout][2]}"
    install = f"uv venv -q -p {BASE_PYTHON} {venv} && uv pip install -q {arguments}"
    return python_project(checkout, env, layout, install)


def activated(venv, env):
    return env | {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{env['PATH']}"}


def says(command, folder, env):
    return shell(command, folder, env, check=True).stdout.strip()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_only_the_worktrees_code_is_tested(checkout, worktree, env):
    done = shell(detect_test(checkout), worktree, env)
    assert done.returncode == 1
    assert "'worktree' == 'checkout'" in done.stdout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pip_project_borrows_the_checkouts_packages_but_not_its_code(checkout, env, layout):
    worktree = pip_project(checkout, env, layout)
    assert says(WHERE, worktree, activated(checkout / ".venv", env)) == "checkout"

    inside = workspace_environment(checkout, worktree, env)

    assert detect_setup(checkout) is None
    assert detect_setup(worktree) is None
    assert_only_the_worktrees_code_is_tested(checkout, worktree, inside)
    assert says(WHERE, worktree, inside) == "worktree"
    assert says("PYTHONPATH=/nowhere shop", worktree, inside) == "worktree"
    assert says(f"'{checkout}/.venv/bin/shop'", worktree, inside) == "worktree"
    assert says("git ls-files --others --exclude .pytest_cache", worktree, env) == ""


@pytest.mark.parametrize("layout", ["path file", "setuptools finder"])
def test_a_package_that_the_change_deleted_is_not_found_in_the_checkout(checkout, env, layout):
    worktree = pip_project(checkout, env, layout)
    shell(f"rm -r {LAYOUTS[layout][0]}", worktree, env, check=True)

    done = shell(WHERE, worktree, workspace_environment(checkout, worktree, env))

    assert "No module named 'shop'" in done.stdout


def test_installing_in_a_worktree_leaves_the_activated_environment_alone(checkout, env):
    worktree = pip_project(checkout, env, venv="../elsewhere")
    users = checkout.parent / "elsewhere"
    shell(f"{users}/bin/python -m ensurepip --default-pip", checkout, env, check=True)
    before = contents(users)
    inside = workspace_environment(checkout, worktree, activated(users, env))

    shell("pip install -q -e . && uv pip install -q editables", worktree, inside, check=True)

    assert contents(users) == before
    assert says("shop && python -c 'import editables, pytest'", worktree, inside) == "worktree"


def test_a_dependency_that_the_change_adds_gets_an_environment_of_its_own(checkout, env):
    worktree = pip_project(checkout, env)
    (worktree / "requirements.txt").write_text("editables\n")
    before = contents(checkout / ".venv")
    inside = workspace_environment(checkout, worktree, activated(checkout / ".venv", env))

    shell(detect_setup(worktree), worktree, inside, check=True)

    assert contents(checkout / ".venv") == before
    assert says("python3 -c 'import editables' && shop", worktree, inside) == "worktree"
    assert_only_the_worktrees_code_is_tested(checkout, worktree, inside)


def test_a_uv_project_syncs_an_environment_of_its_own(checkout, env):
    extra = '[project.optional-dependencies]\ntest = ["pytest"]'
    extra += "\n[tool.uv]\nenvironments = [\"sys_platform != 'win32'\"]"
    worktree = python_project(checkout, env, "path file", "uv sync -q --extra test", extra)
    users = checkout / ".venv"
    before = contents(users)
    aimed = {"UV_PROJECT_ENVIRONMENT": str(users), "UV_PROJECT": str(checkout)}
    inside = workspace_environment(checkout, worktree, activated(users, env) | aimed)

    shell(detect_setup(checkout), worktree, inside, check=True)

    assert_only_the_worktrees_code_is_tested(checkout, worktree, inside)
    assert says("shop", worktree, inside) == "worktree"
    assert contents(users) == before
    assert says("git status --short", worktree, env) == "M src/shop/__init__.py"


def test_an_editable_install_in_the_user_site_is_redirected(checkout, env, programs):
    write_files(checkout, {"lib/shop.py": 'WHERE = "checkout"'})
    worktree = changed_worktree(checkout, env, "lib/shop.py")
    plain = write_files(checkout.parent / "bin", {})
    (plain / "python3").symlink_to(BASE_PYTHON)
    env = env | {"PATH": f"{plain}:{programs}"}
    user_site = Path(says("python3 -m site --user-site", checkout, env))
    write_files(user_site, {"shop.pth": str(checkout / "lib")})
    assert says(WHERE, worktree, env) == "checkout"

    inside = workspace_environment(checkout, worktree, env)

    assert says(WHERE, worktree, inside) == "worktree"
    assert says(f"export PYTHONPATH=/nowhere; {WHERE}", worktree, inside) == "worktree"


def test_search_paths_move_and_the_users_sitecustomize_still_runs(checkout, env):
    files = {"lib/shop.py": 'WHERE = "checkout"', "bin/shop": "#!/bin/sh\necho checkout"}
    write_files(checkout, files | {".gitignore": ".tools", ".tools/linter": "#!/bin/sh\necho fine"})
    shell('chmod +x bin/shop .tools/linter && ln -s "$PWD" ../link', checkout, env, check=True)
    worktree = changed_worktree(checkout, env, "lib/shop.py")
    (worktree / "bin/shop").write_text("#!/bin/sh\necho worktree")
    own = write_files(checkout.parent / "own", {"sitecustomize.py": "print('customised')"})
    paths = {
        "PYTHONPATH": f"{checkout.parent}/link/lib:{own}",
        "PATH": f"{checkout}/bin:{checkout}/.tools:{env['PATH']}",
    }

    inside = workspace_environment(checkout, worktree, env | paths)

    assert says(WHERE, worktree, inside).split() == ["customised", "worktree"]
    assert says("shop; linter", worktree, inside).split() == ["worktree", "fine"]


def test_a_run_of_prizm_inside_a_worktree_can_have_worktrees_too(checkout, env):
    write_files(checkout, {"src/shop.py": 'WHERE = "checkout"'})
    worktree = changed_worktree(checkout, env, "src/shop.py")
    shell("git worktree add -q --detach ../outer", checkout, env, check=True)
    outer = workspace_environment(checkout, checkout.parent / "outer", env)

    assert says(WHERE, worktree, workspace_environment(checkout, worktree, outer)) == "worktree"


def test_working_in_the_checkout_itself_uses_its_environment(checkout, env):
    pip_project(checkout, env)

    assert says("shop", checkout, workspace_environment(checkout, checkout, env)) == "checkout"


def npm_project(checkout, env):
    root = {"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}
    files = {
        "package.json": json.dumps(root),
        "packages/shop/package.json": json.dumps({"name": "shop", "bin": "index.js"}),
        "packages/shop/index.js": "#!/usr/bin/env node\nconsole.log(exports.where = 'checkout')",
        "shop.test.js": "require('assert').equal(require('shop').where, 'checkout')",
        ".gitignore": "node_modules",
    }
    shell("npm install", write_files(checkout, files), env, check=True)
    commit_all(checkout, env)
    return "packages/shop/index.js"


def test_npm_workspace_links_and_programs_lead_to_the_worktree(checkout, env):
    worktree = changed_worktree(checkout, env, npm_project(checkout, env))
    modules = checkout / "node_modules"
    env = env | {"NODE_PATH": str(modules), "PATH": f"{modules}/.bin:{env['PATH']}"}
    assert shell("npm test && shop", worktree, env).returncode == 0

    inside = workspace_environment(checkout, worktree, env)

    assert "Cannot find module 'shop'" in shell("npm test", worktree, inside).stdout
    assert shell("shop", worktree, inside).returncode == 127
    shell(detect_setup(checkout), worktree, inside, check=True)
    assert_only_the_worktrees_code_is_tested(checkout, worktree, inside)
    assert says("shop", worktree, inside) == "worktree"


@pytest.mark.parametrize("installer", ["pip", "npm"])
def test_a_whole_run_never_passes_on_the_checkouts_code(tmp_path, env, installer):
    project = Project(tmp_path, env)
    if installer == "pip":
        pip_project(project.root, env)
        source, project.env = "src/shop/__init__.py", activated(project.root / ".venv", project.env)
    else:
        source = npm_project(project.root, env)
    project.configure(checks={"test": None})
    broken = project.read(source).replace("checkout", "worktree")
    project.agent.script(implement=writes(source, broken), repair=answers(question="Stop here?"))

    project.run("--quick", exits=1)

    assert "'worktree' == 'checkout'" in project.agent.prompt_of("repair")


def test_a_package_linked_globally_leads_to_the_worktree(checkout, env):
    files = {
        "package.json": json.dumps({"name": "shop", "version": "1.0.0", "bin": "index.js"}),
        "index.js": "#!/usr/bin/env node\nconsole.log('checkout')",
    }
    prefix = checkout.parent / "global"
    (prefix / "lib").mkdir(parents=True)
    env = env | {
        "npm_config_prefix": str(prefix),
        "NODE_PATH": f"{prefix}/lib/node_modules",
        "PATH": f"{prefix}/bin:{env['PATH']}",
    }
    shell("npm link", write_files(checkout, files), env, check=True)
    worktree = changed_worktree(checkout, env, "index.js")
    both = "shop && node -e 'require(\"shop\")'"
    assert says(both, worktree, env).split() == ["checkout"] * 2

    inside = workspace_environment(checkout, worktree, env)

    assert says(both, worktree, inside).split() == ["worktree"] * 2


def test_cargo_does_not_take_the_checkouts_build_from_a_shared_folder(checkout, env):
    env = toolchain_environment(env, "cargo") | {"CARGO_TARGET_DIR": str(checkout.parent / "all")}
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/main.rs": 'fn main() { print!("checkout") }',
    }
    worktree = changed_worktree(write_files(checkout, files), env, "src/main.rs")
    assert says("cargo run -q", checkout, env) == "checkout"

    inside = workspace_environment(checkout, worktree, env)

    assert says("cargo run -q", worktree, inside) == "worktree"
