"""What a Python project says that its tests need, wherever it says it."""

import ast
import configparser
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from prizm.project.environment.virtualenvs import package_name
from prizm.project.stack.survey import Survey, table

TEST_SETS = ("test", "tests", "testing")
RUNTIME_FILES = ("requirements.txt", "requirements/base.txt")
SET_FILES = (
    *("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"),
    *("requirements/{}.txt", "{}/requirements.txt"),
)


@dataclass
class Requirements:
    is_package: bool = False
    files: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    # Those that pip gets neither from the files nor by installing the package.
    loose: list[str] = field(default_factory=list)
    lines: set[str] = field(default_factory=set)
    own_name: str = ""

    @property
    def names(self) -> set[str]:
        """The packages that are needed on every platform."""
        return {_name(line) for line in self.lines if ";" not in line} - {"", self.own_name}

    @property
    def has_pytest(self) -> bool:
        return _has_pytest(list(self.lines))


def read_requirements(survey: Survey) -> Requirements:
    pyproject = survey.toml("pyproject.toml")
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    legacy_runtime, legacy_extras = _setuptools_requirements(survey)
    runtime = _strings(project.get("dependencies")) + legacy_runtime
    runtime += _poetry_names(table(poetry, "dependencies"))
    extras = _for_tests(legacy_extras | table(project, "optional-dependencies"))
    groups = _for_tests(_groups(pyproject))
    sets = {
        name: [path for form in SET_FILES if survey.has(path := form.format(name))]
        for name in (*TEST_SETS, "dev")
    }
    contents = {name: _read_files(survey, paths) for name, paths in sets.items() if paths}
    files = [
        *filter(survey.has, RUNTIME_FILES),
        *(p for s in _for_tests(contents) for p in sets[s]),
    ]

    builds = "build-system" in pyproject and poetry.get("package-mode") is not False
    is_package = survey.has("setup.py") or builds
    in_package = runtime + [line for lines in extras.values() for line in lines]
    in_groups = [line for lines in groups.values() for line in lines]
    return Requirements(
        is_package=is_package,
        files=files,
        extras=list(extras),
        groups=list(groups),
        loose=in_groups if is_package else in_package + in_groups,
        lines={*in_package, *in_groups, *_read_files(survey, files)},
        own_name=package_name(str(project.get("name", ""))),
    )


def _for_tests(sets: dict[str, Any]) -> dict[str, list[str]]:
    """The sets named for tests. Failing that, the one with pytest, or else `dev`."""
    lists = {name: _strings(lines) for name, lines in sets.items()}
    chosen = {name: lines for name, lines in lists.items() if name in TEST_SETS}
    if not any(map(_has_pytest, chosen.values())):
        with_pytest = [name for name, lines in lists.items() if _has_pytest(lines)]
        fallback = ["dev"] if "dev" in lists and not chosen else []
        for name in (sorted(with_pytest, key=lambda name: name != "dev") or fallback)[:1]:
            chosen[name] = lists[name]
    return chosen


def _groups(pyproject: dict[str, Any]) -> dict[str, Any]:
    tool = table(pyproject, "tool")
    groups = table(tool, "pdm", "dev-dependencies") | table(pyproject, "dependency-groups")
    for name in table(tool, "poetry", "group"):
        if names := _poetry_names(table(tool, "poetry", "group", name, "dependencies")):
            groups[name] = names
    older = _strings(table(tool, "uv").get("dev-dependencies"))
    older += _poetry_names(table(tool, "poetry", "dev-dependencies"))
    return groups | ({"dev": _strings(groups.get("dev")) + older} if older else {})


def _poetry_names(dependencies: dict[str, Any]) -> list[str]:
    optional = {name for name in dependencies if table(dependencies, name).get("optional")}
    return [name for name in dependencies if name != "python" and name not in optional]


def _setuptools_requirements(survey: Survey) -> tuple[list[str], dict[str, Any]]:
    """From setup.cfg, and from the literals in setup.py, which is never run."""
    found: dict[str, Any] = {}
    with suppress(configparser.Error):
        config = configparser.RawConfigParser()
        config.read_string(survey.text("setup.cfg"))
        found["install_requires"] = _lines(config.get("options", "install_requires", fallback=""))
        found["extras_require"] = {k: _lines(v) for k, v in config.items("options.extras_require")}
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(survey.text("setup.py"))):
            if isinstance(node, ast.keyword) and node.arg in ("install_requires", "extras_require"):
                with suppress(ValueError, TypeError):
                    found[node.arg] = ast.literal_eval(node.value)
    return _strings(found.get("install_requires")), table(found, "extras_require")


def _read_files(survey: Survey, paths: list[str]) -> list[str]:
    waiting, lines = list(paths), []
    for path in waiting:
        for line in _lines(survey.text(path)):
            if included := re.match(r"(?:-r|--requirement)[\s=]*(\S+)", line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(path), included[1]))
                if other not in waiting:
                    waiting.append(other)
            elif not line.startswith("--"):
                lines.append(line)
    return lines


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip(" \t\\") for line in text.splitlines())
    return list(filter(None, lines))


def _strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _name(line: str) -> str:
    """Empty for a path or an address, which names no package."""
    named = re.match(r"([A-Za-z0-9][\w.-]*)\s*($|[\[(<>=!~;@])", line)
    return package_name(named[1]) if named else ""


def _has_pytest(lines: list[str]) -> bool:
    # Its plugins depend on it.
    return any(_name(line).partition("-")[0] == "pytest" for line in lines)
