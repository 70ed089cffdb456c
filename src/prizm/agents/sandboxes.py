"""What a CLI's sandbox must leave open for a project's builds and tests."""

import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from prizm.agents.user_settings import user_folder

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


def package_caches(env: Mapping[str, str]) -> list[str]:
    """The caches of the installed package managers. A sandbox can open only those that exist."""
    usual = "Library/Caches" if sys.platform == "darwin" else ".cache"
    cache_folder = user_folder(env, "XDG_CACHE_HOME", usual)
    caches = {Path(env[name]) for name in _VARIABLES if env.get(name, "").startswith("/")}
    for root, by_program in (
        (cache_folder, _IN_CACHE_FOLDER),
        (user_folder(env, "HOME"), _IN_HOME),
    ):
        for program, names in by_program.items():
            if shutil.which(program, path=env.get("PATH")):
                caches.update(root / name for name in names)
    for cache in caches:
        with suppress(OSError):
            cache.mkdir(parents=True, exist_ok=True)
    return sorted(str(cache) for cache in caches if cache.is_dir())
