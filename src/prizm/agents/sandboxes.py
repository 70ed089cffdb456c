"""What a CLI's sandbox must leave open for a project's tests, and what it leaves behind."""

import json
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from prizm.agents.base import Turn
from prizm.files import write_atomically

# Named one by one, because the folder of all caches can also hold other tasks' work.
_IN_CACHE_FOLDER = {
    "uv": ["uv"],
    "pip": ["pip"],
    "poetry": ["pypoetry"],
    "pre-commit": ["pre-commit"],
    "npm": ["node-gyp"],
    "pnpm": ["pnpm"],
    "yarn": ["Yarn" if sys.platform == "darwin" else "yarn"],
    "deno": ["deno"],
    "go": ["go-build"],
    "composer": ["composer"],
    "ccache": ["ccache"],
}
_IN_HOME = {
    "uv": [".cache/uv"],
    "npm": [".npm"],
    "pnpm": ["Library/pnpm/store" if sys.platform == "darwin" else ".local/share/pnpm/store"],
    "yarn": [".yarn/berry"],
    "bun": [".bun/install/cache"],
    "go": ["go/pkg"],
    "cargo": [".cargo/registry", ".cargo/git"],
    "java": [".m2/repository", ".gradle"],
    "dotnet": [".nuget/packages"],
}
_VARIABLES = ("UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "GOCACHE", "GOMODCACHE")
_NOTED = "hidden-files.json"


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def package_caches(env: Mapping[str, str]) -> list[str]:
    """The caches of the installed package managers. A sandbox can open only those that exist."""
    usual = "Library/Caches" if sys.platform == "darwin" else ".cache"
    cache_folder = Path(env.get("XDG_CACHE_HOME") or home(env) / usual)
    caches = {Path(env[name]) for name in _VARIABLES if env.get(name, "").startswith("/")}
    for root, by_program in ((cache_folder, _IN_CACHE_FOLDER), (home(env), _IN_HOME)):
        for program, names in by_program.items():
            if shutil.which(program, path=env.get("PATH")):
                caches.update(root / name for name in names)
    for cache in caches:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return sorted(str(cache) for cache in caches if cache.is_dir())


def note_files(turn: Turn) -> None:
    """Before a turn, so that `remove_placeholders` takes nothing that was already there."""
    write_atomically(turn.folder / _NOTED, json.dumps(_placeholder_like(turn.cwd)).encode())


def remove_placeholders(turn: Turn) -> None:
    """A sandbox guards a missing file by making an empty one. A killed CLI leaves those behind."""
    noted = turn.folder / _NOTED
    with suppress(FileNotFoundError):
        before = json.loads(noted.read_bytes())
        for name in _placeholder_like(turn.cwd):
            if name not in before:
                with suppress(OSError):
                    path = turn.cwd / name
                    path.rmdir() if path.is_dir() else path.unlink()
        noted.unlink()


def _placeholder_like(workspace: Path) -> list[str]:
    """Hidden folders and read-only empty files, each before the folder that holds it."""
    return [
        str(path.relative_to(workspace))
        for path in [*workspace.glob(".claude/*"), *workspace.glob(".*")]
        if not path.is_symlink()
        and (path.is_dir() or (path.stat().st_size, path.stat().st_mode & 0o222) == (0, 0))
    ]
