"""Makes `git push` to the repository's remotes fail for whatever inherits an environment."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import lru_cache

from prizm.repo.git import ask_git, records
from prizm.repo.repository import Repository

# Not GIT_CONFIG_KEY_n: an agent that hides variables named like a key would break git.
VARIABLE = "GIT_CONFIG_PARAMETERS"
# In every setting that Prizm gives a turn.
MARK = "prizm-turn"
# git shows this name when it refuses.
TRANSPORT = f"push-from-a-{MARK}"
_NETWORK_URL = r"(?:\w[\w+]*://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/]*@)?([^/:]+):(?!//))(.+)"


def without_push(repo: Repository, env: Mapping[str, str]) -> dict[str, str]:
    """Rewrites the remotes' URLs, which no `--no-verify` skips and which spares all other URLs."""
    return with_settings(env, _rewrites(repo, (repo.common_dir / "config").read_bytes()))


def with_settings(env: Mapping[str, str], settings: list[tuple[str, str]]) -> dict[str, str]:
    if not settings:
        return dict(env)
    added = [f"{_quoted(key)}={_quoted(value)}" for key, value in settings]
    return {**env, VARIABLE: " ".join(filter(None, [env.get(VARIABLE), *added]))}


@lru_cache(maxsize=1)
def _rewrites(repo: Repository, config: bytes) -> list[tuple[str, str]]:
    """`config` is here to end the caching when a remote is added."""
    listing = ask_git(repo.checkout, "config", "-z", "--get-regexp", r"^remote\..*\.(push)?url$")
    configured = [record.partition("\n")[::2] for record in records(listing or "")]
    if not configured:
        return []
    # As the user's own `insteadOf` rules expand them.
    expanded = re.findall(r"\t(.+) \((?:fetch|push)\)", repo.git("remote", "--verbose"))
    urls = {*expanded, *(url for _, url in configured if url)}
    spellings = {spelling for url in urls for spelling in _spellings(repo, url)}
    settings = [(f"protocol.{TRANSPORT}.allow", "never")]
    settings += [(f"url.{TRANSPORT}::.pushInsteadOf", url) for url in sorted(spellings)]
    # git applies only `insteadOf` to an explicit push URL.
    push_urls = [url for key, url in configured if url and key.endswith(".pushurl")]
    settings += [(f"url.{TRANSPORT}::.insteadOf", url) for url in push_urls]
    return settings


def with_numbered_block(env: Mapping[str, str]) -> dict[str, str]:
    """Repeats the block in git's other variables, for an agent that overwrites ours."""
    numbered = dict(env)
    for setting in shlex.split(env.get(VARIABLE, "")):
        key, _, value = setting.partition("=")
        if MARK in setting:
            at = int(numbered.get("GIT_CONFIG_COUNT") or 0)
            numbered |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
            numbered["GIT_CONFIG_COUNT"] = str(at + 1)
    return numbered


def _spellings(repo: Repository, url: str) -> Iterator[str]:
    yield url
    if remote := re.fullmatch(_NETWORK_URL, url):
        host, path = remote[1] or remote[2], remote[3].rstrip("/").removesuffix(".git")
        yield url.rstrip("/").removesuffix(".git")
        for scheme in ("https://", "http://", "ssh://git@"):
            yield f"{scheme}{host}/{path}"
        yield f"git@{host}:{path}"
    else:
        folder = repo.checkout / os.path.expanduser(url.removeprefix("file://"))
        for path in (os.path.normpath(folder), os.path.realpath(folder)):
            yield from (path, f"file://{path}")


def _quoted(text: str) -> str:
    return "'" + text.replace("'", r"'\''") + "'"
