"""Python projects: which tool provides their environment, and what it must install."""

import os
import re
import shlex
import shutil
from pathlib import Path

from prizm.project.environment.places import main_checkout
from prizm.project.environment.virtualenvs import installed_packages
from prizm.project.stack.python_tests import Suite, find_suite
from prizm.project.stack.requirements import Requirements, read_requirements
from prizm.project.stack.survey import Survey, table

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini")
# Code that cannot be imported from a bare copy of its source.
NEEDS_BUILDING = (
    r"maturin|mesonpy|scikit_build|ext[_-]modules|cythonize|version[_-]file\b|write_to\b"
)


def has_manifest(survey: Survey) -> bool:
    return survey.has(*MANIFESTS)


def test_command(survey: Survey) -> str | None:
    needs = read_requirements(survey)
    suite = find_suite(survey)
    if not suite:
        return None
    manager = _manager(survey)
    if manager == "uv":
        borrowed = ["--with", "pytest"] if suite.needs_pytest and not needs.has_pytest else []
        python = shlex.join(
            ["uv", "run", "--frozen", *_selection("uv", needs), *borrowed, "python"]
        )
    else:
        python = f"{manager} run python" if manager else "python3"
    runs = ["-m pytest"] if _runs_pytest(survey, suite, needs, manager) else suite.without_pytest
    return " && ".join(f"{python} {arguments}" for arguments in runs)


def setup_command(survey: Survey) -> str | None:
    # Another language's project may list Python tools, such as one that builds its manual.
    if not survey.has("pyproject.toml") and not any(survey.named("*.py")):
        return None
    needs = read_requirements(survey)
    suite = find_suite(survey)
    lacks_pytest = bool(suite and suite.needs_pytest and not needs.has_pytest)
    manager = _manager(survey)
    if manager is None:
        return _pip_setup(survey, needs, ["pytest"] if lacks_pytest else [])
    install = {
        "uv": "uv sync --frozen" if survey.tracks("uv.lock") else "uv sync",
        "poetry": "poetry install --no-interaction",
        "pdm": "pdm install --frozen-lockfile",
    }[manager]
    command = " ".join([install, *map(shlex.quote, _selection(manager, needs))])
    if lacks_pytest and manager != "uv":
        pip = "" if manager == "poetry" else " && pdm run python -m ensurepip"
        command += f"{pip} && {manager} run python -m pip install pytest"
    return command


def _manager(survey: Survey) -> str | None:
    """The project's own tool, if this machine has it. Otherwise pip stands in."""
    return next(filter(shutil.which, own_managers(survey)), None)


def own_managers(survey: Survey) -> list[str]:
    tools = table(survey.toml("pyproject.toml"), "tool")
    uses = {
        # pip knows nothing of uv's sources, and would install their namesakes from the index.
        "uv": survey.has("uv.lock") or bool({"sources", "workspace"} & set(table(tools, "uv"))),
        "poetry": survey.tracks("poetry.lock") or "poetry" in tools,
        "pdm": survey.tracks("pdm.lock"),
    }
    return [name for name, used in uses.items() if used]


def _selection(manager: str, needs: Requirements) -> list[str]:
    extra, group = {
        "uv": ("--extra", "--group"),
        "poetry": ("--extras", "--with"),
        "pdm": ("--group", "--group"),
    }[manager]
    groups = [name for name in needs.groups if (manager, name) != ("uv", "dev")]
    chosen = [(extra, name) for name in needs.extras] + [(group, name) for name in groups]
    return [word for option in chosen for word in option]


def _runs_pytest(survey: Survey, suite: Suite, needs: Requirements, manager: str | None) -> bool:
    if suite.needs_pytest or needs.has_pytest:
        return True
    # Settings for pytest, over tests that unittest can run too: not worth an installation.
    return (
        suite.configures_pytest
        and not manager
        and not _pip_setup(survey, needs, [])
        and "pytest" in installed_packages(survey.folder, os.environ)
    )


def _pip_setup(survey: Survey, needs: Requirements, undeclared: list[str]) -> str | None:
    builds = needs.is_package and bool(
        re.search(NEEDS_BUILDING, survey.text("pyproject.toml") + survey.text("setup.py"))
    )
    wanted = needs.names | set(undeclared)
    if not builds and (not wanted or _can_borrow(survey.folder, needs, wanted)):
        return None
    arguments = [word for name in needs.files for word in ("-r", name)]
    if needs.is_package:
        arguments += ["-e", f".[{','.join(needs.extras)}]" if needs.extras else "."]
    arguments += needs.loose + undeclared
    # By its path, so that no activated environment can receive the installation.
    return f"python3 -m venv .venv && .venv/bin/python -m pip install {shlex.join(arguments)}"


def _can_borrow(folder: Path, needs: Requirements, wanted: set[str]) -> bool:
    """Whether the user's own Python has it all, and the change asks for no other versions."""
    checkout = main_checkout(folder)
    unchanged = checkout == folder or needs.lines <= read_requirements(Survey(checkout)).lines
    return unchanged and wanted <= installed_packages(folder, os.environ)
