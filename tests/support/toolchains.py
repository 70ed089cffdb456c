"""The real test runners, from scripts/install-toolchains, and small projects to run them in."""

import os
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

from support.isolation import TOOLS, require

WHEELS = TOOLS / "wheels"
DEVELOPERS_PATH = os.environ["PATH"]
RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))


def toolchain_environment(env, *programs):
    """`env`, with any of jest, vitest, go and cargo on its PATH, and none of them online."""
    installed = [TOOLS / "runners/node_modules/.bin", TOOLS / "go/bin", TOOLS / "cargo/bin"]
    anywhere = os.pathsep.join([*map(str, installed), DEVELOPERS_PATH])
    # A folder of links, because a developer's own folders may hold an agent CLI too.
    links = Path(env["HOME"]) / "toolchains"
    links.mkdir(exist_ok=True)
    path = [str(links), env["PATH"]]
    require(WHEELS.is_dir(), "the wheels folder (from scripts/install-toolchains)")
    for program in programs:
        found = shutil.which(program, path=anywhere)
        require(found, f"{program} (from scripts/install-toolchains)")
        home = Path(found).parent
        if home in installed:
            path.insert(0, str(home))
            continue
        for name in ("cargo", "rustc", "rustdoc") if program == "cargo" else (program,):
            (links / name).unlink(missing_ok=True)
            (links / name).symlink_to(home / name)
    return env | {
        "PATH": os.pathsep.join(path),
        # Shared, or each test would compile Go's standard library.
        "GOCACHE": str(TOOLS / "go-cache"),
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CGO_ENABLED": "0",
        "RUSTUP_HOME": RUSTUP_HOME,
        "RUSTUP_AUTO_INSTALL": "0",
        "CARGO_NET_OFFLINE": "true",
        "UV_OFFLINE": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_FIND_LINKS": str(WHEELS),
        "PIP_FIND_LINKS": WHEELS.as_uri(),
        "PIP_NO_INDEX": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
    return folder


def shell(command, folder, env, *, check=False):
    """Runs as a check does: by the shell, with no input, and with stderr merged in."""
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert not (check and done.returncode), f"{command}\n{done.stdout}"
    return done


def commit_all(folder, env):
    shell(
        "git init -q && git add -A && git commit -q --allow-empty -m Start", folder, env, check=True
    )
    return folder


def add_worktree(checkout, env):
    shell("git worktree add -q --detach '../work trée'", checkout, env, check=True)
    return checkout.parent / "work trée"
