"""Works out how a project is set up and tested, from its own files."""

import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from prizm.project.stack import compiled, node, python
from prizm.project.stack.survey import Survey

# Matched against the end of a path, so they hold at any depth.
SETUP_INPUTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", ".python-version", "Pipfile", "Pipfile.lock"),
    *("uv.lock", "uv.toml", "poetry.lock", "poetry.toml", "pdm.lock", "pdm.toml", "pylock*.toml"),
    *("*requirements*.txt", "*requirements*.in", "constraints*.txt", "requirements*.lock"),
    *("requirements/*.txt", "requirements/*.in"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "patches/*.patch"),
    *("pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", ".yarnrc", ".yarnrc.yml"),
    *("bun.lock", "bun.lockb", "bunfig.toml"),
    *("go.mod", "go.sum", "go.work", "go.work.sum"),
    *("Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml"),
)


def detect_test(folder: Path) -> str | None:
    """The command that runs the tests at the root of a worktree, or None if there are none."""
    survey = Survey(folder)
    make = compiled.make_test(survey)
    # Python files without a manifest may only be the helpers of a Makefile, which builds first.
    loose_python = make and not python.has_manifest(survey)
    commands = [
        None if loose_python else python.test_command(survey),
        node.test_command(survey),
        compiled.go_test(survey),
        compiled.cargo_test(survey),
    ]
    return _in_turn(commands) or make


def detect_setup(folder: Path) -> str | None:
    """The command that gives a new worktree its dependencies, or None if it needs none."""
    survey = Survey(folder)
    stacks = (python.setup_command, node.setup_command, compiled.go_setup, compiled.cargo_setup)
    return _in_turn(setup(survey) for setup in stacks)


def setup_caveat(folder: Path, command: str) -> str | None:
    """What the user should know of a detected set-up command."""
    if "pip install" not in command:
        return None
    managers = python.own_managers(Survey(folder))
    if not managers or any(map(shutil.which, managers)):
        return None
    return f"{managers[0]} is not installed, so pip stands in and may choose other versions."


def is_setup_input(path: str) -> bool:
    return any(map(PurePosixPath(path).match, SETUP_INPUTS))


def build_caches(folder: Path) -> list[str]:
    """Gitignore patterns of the caches whose owner notices every change to the source.

    `__pycache__` is not one: it misses an edit of the same size within the same second.
    """
    crates = Survey(folder).named("Cargo.toml")
    roots = sorted(name.removesuffix("Cargo.toml") for name in crates)
    outermost = [root for root in roots if not any(root.startswith(o) for o in roots if o != root)]
    return [f"/{root}target/" for root in outermost]


def _in_turn(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None
