"""The environment that every program started by a test gets: nothing of the developer's own."""

import os
import shutil
import sys
from pathlib import Path

import pytest

PROJECT_ROOT = Path(__file__).parents[2]
TOOLS = PROJECT_ROOT / ".tools"
AGENT_PROGRAMS = {"claude", "codex", "opencode", "gemini", "codebuddy", "cbc", "pi"}
GITCONFIG = """\
[user]
    name = Test
    email = test@example.invalid
[init]
    defaultBranch = main
[protocol "file"]
    allow = always
"""


def system_programs(folder):
    """Link the system's programs into `folder`, except any agent CLI installed among them."""
    folder.mkdir(exist_ok=True)
    chosen = [
        Path(found) for name in ("git", "node", "npm", "npx") if (found := shutil.which(name))
    ]
    for program in [*chosen, *Path("/usr/bin").iterdir(), *Path("/bin").iterdir()]:
        link = folder / program.name
        if program.name not in AGENT_PROGRAMS and not link.is_symlink():
            link.symlink_to(program)
    return folder


def isolated_environment(home, programs):
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text(GITCONFIG)
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(programs)]),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        # In each empty HOME, Kingfisher would spend seconds on compiling its rules again.
        "KF_RULE_CACHE_DIR": str(TOOLS / "kingfisher-rules"),
    }


def require(available, what):
    """A real part that is missing skips its test on a developer's machine, and fails in CI."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
