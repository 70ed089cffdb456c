"""The environment in a worktree: the user's tools and dependencies, but the worktree's code."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from prizm.project.environment import virtualenvs
from prizm.project.environment.places import Places, main_checkout, private_folder, search_path

SINGLE_PATHS = ("GOWORK", "UV_PROJECT", "UV_WORKING_DIR", "PDM_PROJECT", "INIT_CWD", "PROJECT_CWD")
# Each of these can aim an installer at the user's own environment.
INSTALL_TARGETS = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "PIP_PYTHON")
ENVIRONMENT_IN_WORKTREE = {
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PDM_IGNORE_ACTIVE_VENV": "true",
    "PDM_USE_VENV": "true",
    "PDM_VENV_IN_PROJECT": "true",
}


def workspace_environment(
    checkout: Path, workspace: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """For set-up, tests and the agent's turns. Writes only in the worktree's own git folder."""
    checkout, workspace = checkout.resolve(), workspace.resolve()
    if checkout == workspace:
        return _in_place(checkout, env)
    places = Places(workspace, [*dict.fromkeys([checkout, main_checkout(checkout)])])
    result = {name: value for name, value in env.items() if name not in INSTALL_TARGETS}
    result["PWD"] = str(workspace)
    for name in SINGLE_PATHS:
        if name in env:
            result[name] = places.moved(env[name])
    for name in ("PATH", "PYTHONPATH", "NODE_PATH"):
        if name in env:
            result[name] = os.pathsep.join(map(places.moved, search_path(env, name)))
    _python(places, env, result)
    _node(places, result)
    _cargo(workspace, result)
    return result


def _in_place(checkout: Path, env: Mapping[str, str]) -> dict[str, str]:
    result = dict(env)
    if venv := virtualenvs.find_virtualenv([checkout], env):
        result["VIRTUAL_ENV"] = str(venv)
        _prepend(result, "PATH", venv / "bin")
    return result


def _python(places: Places, env: Mapping[str, str], result: dict[str, str]) -> None:
    own = places.workspace / ".venv"
    startup = virtualenvs.write_startup(places)
    _prepend(result, "PYTHONPATH", startup)

    # Often ignored by git, and pyenv would choose another Python without it.
    pinned = places.checkouts[0] / ".python-version"
    if pinned.is_file() and not (places.workspace / pinned.name).exists():
        versions = re.findall(r"(?m)^[^#\s]\S*", pinned.read_text("utf-8-sig", errors="replace"))
        result.setdefault("PYENV_VERSION", ":".join(versions))

    managed = _has_environment_manager(places.workspace)
    if managed:
        result |= ENVIRONMENT_IN_WORKTREE
        result.pop("CONDA_PREFIX", None)
        result.pop("PDM_PYTHON", None)
    if borrowed := virtualenvs.find_virtualenv(places.checkouts, env):
        overlay = virtualenvs.write_overlay(borrowed, places, startup)
        users = (borrowed / "bin").resolve()
        others = [entry for entry in search_path(result, "PATH") if Path(entry).resolve() != users]
        result["PATH"] = os.pathsep.join([str(overlay / "bin"), *others])
        if not managed:
            result["VIRTUAL_ENV"] = str(overlay)
        if Path(env.get("UV_PYTHON", "")).is_relative_to(borrowed):
            del result["UV_PYTHON"]
    else:
        _prepend(result, "PATH", virtualenvs.write_launchers(places, startup, result))
    # Even before it exists, so that one environment serves the set-up and what follows it.
    _prepend(result, "PATH", own / "bin")
    if virtualenvs.is_virtualenv(own):
        result["VIRTUAL_ENV"] = str(own)


def _has_environment_manager(workspace: Path) -> bool:
    manifest = workspace / "pyproject.toml"
    return any((workspace / f"{tool}.lock").exists() for tool in ("uv", "poetry", "pdm")) or (
        manifest.is_file() and bool(re.search(rb"\[tool\.(poetry|uv)", manifest.read_bytes()))
    )


def _node(places: Places, result: dict[str, str]) -> None:
    """`npm link` puts links to the checkout among the global packages and programs."""
    if not (places.workspace / "package.json").exists():
        return
    for name in ("NODE_PATH", "PATH"):
        folders = [Path(entry) for entry in search_path(result, name) if os.path.isabs(entry)]
        if name == "PATH":
            folders = [folder for folder in folders if _has_linked_packages(folder.parent)]
        if shadow := places.shadow_links(name.lower(), folders):
            _prepend(result, name, shadow)


def _has_linked_packages(prefix: Path) -> bool:
    packages = prefix / "lib/node_modules"
    return any(map(Path.is_symlink, [*packages.glob("*"), *packages.glob("@*/*")]))


def _cargo(workspace: Path, result: dict[str, str]) -> None:
    """In a shared target folder, Cargo takes another tree's newer build for this one's."""
    home = Path(result.get("CARGO_HOME") or Path(result.get("HOME", "/"), ".cargo"))
    configs = filter(Path.is_file, (home / "config.toml", home / "config"))
    settings = b"".join(config.read_bytes() for config in configs)
    for key, names in (
        (b"target-dir", ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")),
        (b"build-dir", ("CARGO_BUILD_BUILD_DIR",)),
    ):
        if key in settings or any(name in result for name in names):
            # Not the usual `target`, which such a project may have had no reason to ignore.
            result[names[0]] = str(private_folder(workspace) / "cargo")


def _prepend(env: dict[str, str], name: str, folder: Path) -> None:
    env[name] = os.pathsep.join(dict.fromkeys([str(folder), *search_path(env, name)]))
