"""Lends the user's Python packages to a worktree, without their links to the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import zlib
from collections.abc import Mapping
from pathlib import Path

from prizm.files import write_atomically
from prizm.project.environment.places import (
    Places,
    link_once,
    main_checkout,
    private_folder,
    search_path,
)

USUAL_NAMES = (".venv", "venv", "env", ".env")
REDIRECT = Path(__file__).with_name("redirect.py")
LIST_SEARCH_PATH = "import sys; print('\\n'.join(sys.path[1:]))"


def is_virtualenv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file() and (folder / "bin/python").exists()


def find_virtualenv(checkouts: list[Path], env: Mapping[str, str]) -> Path | None:
    """The project's own comes before one that is merely active, which may be Prizm's."""
    python = shutil.which("python3", path=env.get("PATH"))
    active = [Path(env["VIRTUAL_ENV"])] if env.get("VIRTUAL_ENV") else []
    active += [Path(python).absolute().parent.parent] if python else []
    candidates = [venv for venv in active if venv.resolve().is_relative_to(checkouts[0])]
    candidates += [checkout / name for checkout in checkouts for name in USUAL_NAMES]
    return next(filter(is_virtualenv, candidates + active), None)


def installed_packages(folder: Path, env: Mapping[str, str]) -> set[str]:
    """What the Python that a worktree of this folder would borrow has installed."""
    checkout = main_checkout(folder)
    # A task's own .venv is the result of set-up, and no reason to go without it.
    is_task = checkout != folder and private_folder(folder).exists()
    venv = find_virtualenv([checkout] if is_task else [folder.resolve(), checkout], env)
    if venv and not re.search(rb"system-site-packages *= *true", _settings(venv)):
        sites = _site_folders(venv)
    else:
        python = str(venv / "bin/python") if venv else "python3"
        try:
            asked = subprocess.run(
                [python, "-c", LIST_SEARCH_PATH], cwd=checkout, env=env, capture_output=True
            )
        except OSError:
            return set()
        sites = [Path(line) for line in os.fsdecode(asked.stdout).splitlines()]
    records = (record for site in sites for record in site.glob("*.*-info"))
    return {package_name(record.stem.partition("-")[0]) for record in records}


def package_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def write_startup(places: Places) -> Path:
    """A folder for PYTHONPATH, from which any Python loads the redirection as it starts."""
    folder = private_folder(places.workspace) / "startup"
    arguments = ascii((str(places.workspace), list(map(str, places.checkouts))))
    _write(folder / "_prizm_redirect.py", REDIRECT.read_bytes())
    _write(
        folder / "sitecustomize.py",
        f"import _prizm_redirect\n_prizm_redirect.start{arguments}\n".encode(),
    )
    return folder


def write_overlay(venv: Path, places: Places, startup: Path) -> Path:
    """A virtual environment that sees all of `venv`, and takes whatever is installed later."""
    settings = _settings(venv)
    identity = zlib.crc32(os.fsencode(venv) + settings)
    overlay = private_folder(places.workspace) / f"venv-{identity:08x}"
    _write(overlay / "pyvenv.cfg", settings)
    for site in _site_folders(venv):
        # pip keeps the packages in `known_paths` out of its isolated builds.
        line = f"import site, sys; site.addsitedir({str(site)!a}, locals().get('known_paths')); "
        # For commands that set a PYTHONPATH of their own.
        line += f"sys.path.insert(0, {str(startup)!a})\n"
        _write(overlay / site.relative_to(venv) / "~borrowed.pth", line.encode())
    for program in (venv / "bin").iterdir():
        copy = overlay / "bin" / program.name
        if os.path.lexists(copy) or not program.is_file() or not os.access(program, os.X_OK):
            continue
        if _is_python_script(program):
            _write_script(copy, f'exec {shlex.join([f"{overlay}/bin/python", str(program)])} "$@"')
        else:
            link_once(copy, program.resolve())
    return overlay


def write_launchers(places: Places, startup: Path, env: Mapping[str, str]) -> Path:
    """Without a virtual environment, these keep the redirection when a command sets PYTHONPATH."""
    folder = private_folder(places.workspace) / "bin"
    path = os.pathsep.join(entry for entry in search_path(env, "PATH") if entry != str(folder))
    entry = shlex.quote(f"{folder}:")
    preamble = (
        # A version manager's shim may look the name up again, and must not find this script.
        f"case $PATH in *{entry}*) PATH=${{PATH%%{entry}*}}${{PATH#*{entry}}};; esac\n"
        f"PYTHONPATH={shlex.quote(str(startup))}${{PYTHONPATH:+:$PYTHONPATH}}; export PYTHONPATH\n"
    )
    for name in ("python", "python3", "pytest"):
        if program := shutil.which(name, path=path):
            _write_script(folder / name, f'{preamble}exec {shlex.quote(program)} "$@"')
        else:
            (folder / name).unlink(missing_ok=True)
    return folder


def _settings(venv: Path) -> bytes:
    return (venv / "pyvenv.cfg").read_bytes()


def _site_folders(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages"))


def _is_python_script(program: Path) -> bool:
    with program.open("rb") as file:
        # The second form is how installers write an interpreter's path that has spaces.
        return bool(re.match(rb"#!.*(python|pypy)|#!/bin/sh\n'''exec'", file.read(1024)))


def _write_script(path: Path, body: str) -> None:
    _write(path, os.fsencode(f"#!/bin/sh\n{body}\n"))
    path.chmod(0o755)


def _write(path: Path, content: bytes) -> None:
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)
