"""Finds a project's Python tests, and what can run them."""

import re
import shlex
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from prizm.project.stack.survey import Survey

FILES_READ = 100
ANY_TEST = r"(?m)^\s*(async )?def test"
# unittest would pass over these without a word.
PYTEST_ONLY = r"(?m)^(async )?def test|^\s*(import|from) pytest\b|^class Test\w*(\((object)?\))?:"
PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
PYTEST_SECTIONS = {
    "pyproject.toml": "[tool.pytest",
    "setup.cfg": "[tool:pytest]",
    "tox.ini": "pytest",
}


@dataclass
class Suite:
    needs_pytest: bool
    configures_pytest: bool
    # The interpreter's arguments, for each run that it takes to reach every test.
    without_pytest: list[str]


def find_suite(survey: Survey) -> Suite | None:
    configured = survey.has(*PYTEST_FILES) or any(
        section in survey.text(name) for name, section in PYTEST_SECTIONS.items()
    )
    paths = list(survey.named("test*.py", "*_test.py", "*_tests.py"))
    if not survey.has("pyproject.toml", "setup.py") and not configured:
        # The parts of a monorepo have environments of their own.
        manifests = survey.named("pyproject.toml", "setup.py")
        parts = tuple(path.rpartition("/")[0] + "/" for path in manifests)
        paths = [path for path in paths if not path.startswith(parts)]
    texts = {path: survey.text(path) for path in islice(paths, FILES_READ)}
    tests = [path for path in paths if path not in texts or re.search(ANY_TEST, texts[path])]
    if not tests:
        return None
    needs_pytest = any(survey.named("conftest.py")) or any(
        _pytest_collects(path) and re.search(PYTEST_ONLY, texts.get(path, "")) for path in tests
    )
    if "DJANGO_SETTINGS_MODULE" in survey.text("manage.py"):
        return Suite(needs_pytest, configured, ["manage.py test"])
    return Suite(needs_pytest, configured, _discoveries(survey, tests))


def _pytest_collects(path: str) -> bool:
    return path.rpartition("/")[2].startswith("test_") or path.endswith("_test.py")


def _discoveries(survey: Survey, tests: list[str]) -> list[str]:
    """unittest only descends into packages, so each other folder is a start of its own."""
    runs = set()
    for folder, pattern in {_place(PurePosixPath(path)) for path in tests}:
        while folder.name and survey.has(f"{folder}/__init__.py"):
            folder = folder.parent
        options = (["-s", str(folder)] if folder.name else []) + (
            ["-p", pattern] if pattern else []
        )
        runs.add(shlex.join(["-m", "unittest", *(["discover", *options] if options else [])]))
    return sorted(runs)


def _place(test: PurePosixPath) -> tuple[PurePosixPath, str]:
    usual_name = test.name.startswith("test")
    return test.parent, "" if usual_name else f"*_{test.name.rpartition('_')[2]}"
