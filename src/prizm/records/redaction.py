"""Takes credentials out of text before Prizm keeps or shows it.

Kingfisher takes too long to start for every event, so this knows only the common shapes, and the
exact values in this process's environment and in the project's own secret files.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

from prizm.files import named_paths

REDACTED = "[redacted]"
MAX_SECRET_FILE_BYTES = 2**20
CHUNK_BYTES = 4 * 2**20

# What generated text has and words lack: a digit among letters, restless case, or sheer length.
RANDOM_RUN = (
    r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{8})"
    r"(?=[A-Za-z]*[0-9]|(?:[A-Za-z]{0,8}?[a-z][A-Z]){3}|[A-Za-z]{20})[A-Za-z0-9]+"
)
# Values that only stand for a credential. Kingfisher reads this too, so it has no look-around.
EXAMPLE = (
    r"(?i)example|placeholder|your[_-]|123456|abcdef|abc123|xxxxx|eyJzdWIiOiIxMjM0NTY3ODkw"
    r"|(^|:)((my|test|fake|dummy|super|root|admin|guest|user|dev|db|postgres|hunter|changeme"
    r"|s[e3]cr[e3]t|pass(word|wd)?|pwd?|token)[_-]?){1,4}[0-9]{0,4}(@|$)"
)

_KEY_BODY = r"(?:[\w\s+/=:,.'\"#>|*→]|\\+[nrt\"]|-(?!----)){64,12000}?"
_KEY_LABEL = r"[A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
_BASE64_LINES = r"(?:(?:\s|\\+[nr]){1,40}[A-Za-z0-9+/=]{40,}){1,200}"
# Each starts with plain text, which makes searching for it fast. Its one group is the secret.
_SHAPES = (
    rf"(-----BEGIN {_KEY_LABEL}(?:{_KEY_BODY}-----END {_KEY_LABEL}|{_BASE64_LINES}))",
    # Output that was cut short may begin in the middle of a credential.
    rf"…((?:[A-Za-z0-9+/=]*+\s++){{1,200}}-----END {_KEY_LABEL})",
    r"…([\w+=-]{12,})",
    r"(sk-(?:(?<![A-Za-z0-9]sk-)|(?<=\\[nrt]sk-))[\w-]{20,})",
    r"([sr]k_(?:live|test)_\w{16,})",
    r"(gh[pousr]_\w{30,})",
    r"(github_pat_\w{30,})",
    r"(glpat-[\w-]{20,})",
    r"(xox[abeprs]-[\w-]{20,})",
    r"(npm_[A-Za-z0-9]{36,})",
    r"(pypi-AgE[\w-]{50,})",
    r"(hf_[A-Za-z]{34,})",
    r"(A[KS]IA[A-Z2-7]{16})\b",
    r"(AIza[\w-]{35})",
    r"(eyJ[\w-]{10,500}\.eyJ[\w-]{10,8000}\.[\w-]{10,})",
    r"Bearer ([\w.~+/=-]{16,})",
)
_URL_PASSWORD = r"://[^\s/:@\"'\\]{0,100}:([^\s/@\"'\\${}<>]{8,200})@"
_ASSIGNED = r"[=:] ?[\\\"']{0,4}([\w+/-][\w+/=-]{19,}+)(?![(]|\.\w)"
_ASSIGNED_TO_SECRET = (
    r"(?i)((api|access|secret|private)[_-]?key|secret|token|password|passwd)[\\\"']{0,4} ?$"
)
_SECRET_NAME = r"(?i)(key|key_base|token|secret|pass|password|passwd|passphrase|_pwd|credentials?)$"
# A line of a .env file, and near enough one of JSON, YAML, TOML or .npmrc.
_SETTING = r"""(?m)([\w-]{1,100})["']?[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))"""
# Journal fields that name things. Redacting one would lose a file, a commit or a conversation.
_NAMES = {
    *("event", "id", "uid", "title", "session", "model", "source", "subject", "worker"),
    *("branch", "base_branch", "artifact_dir", "base", "tree", "code", "commit"),
    *("path", "paths", "files", "strays", "put_back", "shown", "needed_test_changes"),
}

_learned: frozenset[str] = frozenset()


def redact(text: str) -> str:
    """Text that was valid JSON stays so."""
    for value in known_values():
        if value in text:
            text = text.replace(value, REDACTED)
    if len(text) < 12:
        return text
    for shape in _SHAPES:
        text = re.sub(shape, _hide_if_random, text)
    text = re.sub(_URL_PASSWORD, _hide_if_password, text)
    return re.sub(_ASSIGNED, _hide_if_named_secret, text)


def redact_fields(value: Any, hide: Callable[[str], str] = redact) -> Any:
    """The same for decoded JSON."""
    if isinstance(value, dict):
        # No comprehension: its extra frame would halve how deeply an agent's answer can nest.
        fields = {}
        for key, item in value.items():
            fields[key] = item if key in _NAMES else redact_fields(item, hide)
        return fields
    if isinstance(value, list | tuple):
        return list(map(redact_fields, value, repeat(hide)))
    return hide(value) if isinstance(value, str) else value


def redact_bytes(content: bytes) -> bytes:
    return redact(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_logs(*folders: Path) -> None:
    """For the files of a job that has ended."""
    for path in [path for folder in folders for path in folder.glob("*") if path.is_file()]:
        redact_file(path)


def redact_file(path: Path) -> None:
    with suppress(FileNotFoundError):
        if all(redact_bytes(chunk) == chunk for chunk in _chunks(path)):
            return
        draft = path.with_name(f".{path.name}.prizm-tmp")
        draft.touch(path.stat().st_mode & 0o777)
        with draft.open("wb") as output:
            output.writelines(map(redact_bytes, _chunks(path)))
        draft.replace(path)


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk + file.readline(CHUNK_BYTES)


def _hide_if_random(found: re.Match[str]) -> str:
    return _hidden(found) if re.search(RANDOM_RUN, found[1]) else found[0]


def _hide_if_named_secret(found: re.Match[str]) -> str:
    before = found.string[max(0, found.start() - 20) : found.start()]
    # Without a digit it is more likely the name of a type or a variable.
    is_secret = re.search(r"[0-9]", found[1]) and re.search(_ASSIGNED_TO_SECRET, before)
    return _hide_if_random(found) if is_secret else found[0]


def _hide_if_password(found: re.Match[str]) -> str:
    return found[0] if _is_plain_word(found[1]) else _hidden(found)


def _hidden(found: re.Match[str]) -> str:
    if re.search(EXAMPLE, found[1]):
        return found[0]
    start, end = (at - found.start() for at in found.span(1))
    return found[0][:start] + REDACTED + found[0][end:]


def is_env_file(path: str) -> bool:
    """`.env` and its variants, but not a template for one."""
    name = path.rpartition("/")[2].lower()
    template = r"example|sample|template|\.(dist|defaults?|schema|tpl|tmpl|[cm]?[jt]s|py|md)$"
    return bool(re.match(r"\.env($|[._-])|.+\.env$", name)) and not re.search(template, name)


def learn_secret_files(checkout: Path, copied: Iterable[str] = ()) -> None:
    """From now on, redact the values in the project's .env files and in `[workspace] copy`."""
    paths = [path for path in checkout.glob("*.env*") if is_env_file(path.name)]
    for name in copied:
        for path in named_paths(checkout, name):
            # A copied folder can be as large as node_modules, so only its top level is read.
            paths += path.glob("*.env*") if path.is_dir() else [path]
    for path in paths:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_SECRET_FILE_BYTES:
                learn_settings(path.read_text("utf-8-sig", "replace"), is_env_file(path.name))


def learn_settings(text: str, in_env_file: bool) -> None:
    global _learned
    settings = re.findall(_SETTING, text)
    _learned = _learned.union(
        *(_secrets_in(name, "".join(forms), in_env_file) for name, *forms in settings)
    )


def known_values() -> tuple[str, ...]:
    """Longest first, so that a value which holds another is hidden whole."""
    return _with_environment(_learned)


@cache
def _with_environment(learned: frozenset[str]) -> tuple[str, ...]:
    values = learned.union(*(_secrets_in(name, value) for name, value in os.environ.items()))
    in_json = {json.dumps(value)[1:-1] for value in values}
    return tuple(sorted(values | in_json, key=lambda value: (-len(value), value)))


def _secrets_in(name: str, value: str, in_env_file: bool = False) -> list[str]:
    """Hiding settings such as `development` or `/var/data` would garble every text they are in."""
    generated = any(len(run) >= 12 for run in re.findall(RANDOM_RUN, value))
    if "public" in name.lower() or (value.startswith(("/", "./", "~", "$")) and not generated):
        return []
    is_secret = re.search(_SECRET_NAME, name) or (in_env_file and generated)
    candidates = [*re.findall(_URL_PASSWORD, value), *([value] if is_secret else [])]
    return [each for each in candidates if not _is_plain_word(each) and each not in REDACTED]


def _is_plain_word(value: str) -> bool:
    return len(value) < 8 or (len(value) < 12 and value.isalpha() and value.islower())
