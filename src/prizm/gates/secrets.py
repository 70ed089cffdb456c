"""Finds the credentials that a change adds."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from prizm.gates import kingfisher
from prizm.gates.runners.patterns import matches
from prizm.lifecycle.events import Checked, Repair
from prizm.project.config import GuardsConfig
from prizm.records.redaction import RANDOM_RUN, known_values, redact_bytes
from prizm.repo import trees
from prizm.repo.git import records, run_git
from prizm.repo.repository import Repository
from prizm.text import listed

DEFAULT_GUARDS = GuardsConfig()
KNOWN_VALUE = "a value from a .env file or the environment"
MAX_NEEDLES = 50
# Starting Kingfisher costs most of a second, so text with nothing like a credential is spared it.
WORTH_SCANNING = "|".join(
    (
        RANDOM_RUN,
        # Random text that hyphens break up: a capital inside a word that is no CONSTANT.
        r"(?<![\w-])(?=[\w-]{14})(?=[\w-]*[a-z0-9])[\w-]*\w[A-Z]",
        r":[^\s/@]{1,200}@|curl\s|PRIVATE KEY|\x00",
    )
).encode()
# Names made of whole words, such as `getElementById`, `XMLHttpRequest` and `sha256sum`.
_NUMBERED = r"(?i:sha(?:1|256|512)|md5|b(?:ase)?64|utf8|u?int(?:8|16|32|64)|oauth2|python3)"
_WORD = r"(?=[a-z]{0,4}[aeiouy])[a-z]{2,12}+"
_CAPITALISED = (
    r"(?=[A-Z][a-z]{0,3}[aeiouy]|[AEIOU])[A-Z][a-z]{2,12}+"
    r"|A[st]?|By|I[dDfns]|O[fnr]|To|API|DOM|HTML|HTTP|Http|JSON|SQL|TOML|URL|XML"
)
_NAME = (
    rf"(?<![A-Za-z0-9])(?:{_NUMBERED}[a-z]{{0,6}}|{_WORD})?(?:{_CAPITALISED}|{_NUMBERED})*"
    r"(?<=[A-Za-z0-9])(?![A-Za-z0-9])"
).encode()
_URL_RULES = ("generic-credential-uri", "mongodb-connection-string")
# Loopback, or a name without a dot, as containers have.
_LOCAL_HOST = rb"[^\s@]*@(?:127\.0\.0\.1|[\w-]+)(?![\w.-])"


class Secret(Struct, frozen=True):
    """Where it is and of what kind. The value itself is never kept."""

    path: str
    line: int
    kind: str


class Edited(Struct, frozen=True):
    path: str
    old: bytes
    new: bytes

    def added(self) -> bytes:
        before = set(self.old.split(b"\n"))
        return b"\n".join(line for line in self.new.split(b"\n") if line not in before)


def new_secrets(
    repo: Repository, old_tree: str, new_tree: str, guards: GuardsConfig = DEFAULT_GUARDS
) -> list[Secret]:
    """The credentials in `new_tree` that `old_tree` has nowhere. Pass hashes, not names."""
    return [it for it in _in_change(repo, old_tree, new_tree) if not matches(it.path, guards.allow)]


@contextmanager
def scanning(
    repo: Repository, old_tree: str, new_tree: str, guards: GuardsConfig = DEFAULT_GUARDS
) -> Iterator[Callable[[Checked], Checked]]:
    """Scans beside whatever the block does. What it gives adds the scan's result to a verdict."""
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(new_secrets, repo, old_tree, new_tree, guards)
        yield lambda checked: _with_refusal(checked, refusal(found.result()))


def _with_refusal(checked: Checked, leak: Repair | None) -> Checked:
    if leak is None:
        return checked
    # One repair turn mends both.
    also = checked.detail if checked.outcome in ("failed", "refused") else ""
    detail, paths = f"{leak.detail}\n\n{also}".strip(), [*leak.paths, *checked.paths]
    return replace(checked, outcome="refused", detail=detail, paths=paths)


def has_familiar_shape(files: list[Edited]) -> bool:
    """A quick guess, by which a scan is worth waiting for before a review is paid."""
    return any(redact_bytes(text) != text for text in map(Edited.added, files))


def refusal(secrets: list[Secret]) -> Repair | None:
    if not secrets:
        return None
    places = listed([f"{it.path}:{it.line} ({it.kind})" for it in secrets], 20)
    detail = (
        f"The change adds credentials: {places}. Read real ones from the environment, make those "
        "that tests need at run time, and use plain placeholders in examples. If one must be "
        "committed, ask the user to list its file under [guards] allow."
    )
    return Repair("gate", detail, list(dict.fromkeys(it.path for it in secrets)))


def edited_files(repo: Repository, old_tree: str, new_tree: str) -> list[Edited]:
    changes = [it for it in trees.changes(repo, old_tree, new_tree, renames=True) if it.new]
    blobs = trees.read_blobs(repo, (it.id for each in changes for it in (each.old, each.new) if it))

    def content(entry: trees.Entry | None) -> bytes:
        return blobs.get(entry.id, b"") if entry else b""

    return [Edited(each.path, content(each.old), content(each.new)) for each in changes]


@lru_cache(maxsize=32)
def _in_change(repo: Repository, old_tree: str, new_tree: str) -> tuple[Secret, ...]:
    return tuple(secrets_in(repo, old_tree, edited_files(repo, old_tree, new_tree)))


def secrets_in(
    repo: Repository, old_tree: str, files: list[Edited], *, is_prose: bool = False
) -> list[Secret]:
    found = {(it.path, it.line): it for it in _known_values(repo, old_tree, files)}
    if files := [file for file in files if is_worth_scanning(file.added(), is_prose=is_prose)]:
        for hit in _new_hits(repo, old_tree, files):
            path = files[hit.file].path
            found[path, hit.line] = Secret(path, hit.line, hit.rule)
    return [found[place] for place in sorted(found)]


def is_worth_scanning(text: bytes, *, is_prose: bool) -> bool:
    """Code is scanned beside the checks. Prose holds up the commit, and always names some code."""
    if is_prose:
        text = re.sub(_NAME, lambda name: name[0] if name[0].isupper() else b"x", text)
    return bool(re.search(WORTH_SCANNING, text))


def _known_values(repo: Repository, old_tree: str, files: list[Edited]) -> Iterator[Secret]:
    for value in map(os.fsencode, known_values()):
        holders = [file for file in files if value in file.new and value not in file.old]
        if holders and not _files_with(repo, old_tree, [max(value.split(b"\n"), key=len)]):
            for file in holders:
                line = file.new.count(b"\n", 0, file.new.index(value)) + 1
                yield Secret(file.path, line, KNOWN_VALUE)


def _new_hits(repo: Repository, old_tree: str, files: list[Edited]) -> list[kingfisher.Hit]:
    lines = [file.new.split(b"\n") for file in files]

    def text_at(hit: kingfisher.Hit) -> bytes:
        text = b"\n".join(lines[hit.file][hit.line - 1 : hit.line + 10])
        return text[hit.column : hit.column + 600]

    def is_real(hit: kingfisher.Hit) -> bool:
        if hit.rule in _URL_RULES:
            return not re.match(_LOCAL_HOST, text_at(hit))
        # Code that handles keys names their first and last line, with no key in between.
        if hit.rule == "private-key" and text_at(hit).startswith(b"-----BEGIN"):
            return bool(re.search(rb"[A-Za-z0-9+/]{40}", text_at(hit)))
        return True

    new = [(file.path, file.new) for file in files]
    hits = list(filter(is_real, kingfisher.scan(new)))
    if not hits:
        return []
    # A fixture may be kept, moved or copied. Only one scan of both can tell that it is the same.
    needles = [word for hit in hits for word in re.findall(rb"^[\w .+/:-]{4,24}", text_at(hit))]
    holders = _files_with(repo, old_tree, list(dict.fromkeys(needles))[:MAX_NEEDLES])
    old = [(file.path, file.old) for file in files if file.old]
    old += [(name.partition(":")[2], it) for name, it in trees.read_blobs(repo, holders).items()]
    if not old:
        return hits
    both = kingfisher.scan([*new, *old])
    known = {hit.digest for hit in both if hit.file >= len(new)}
    return [hit for hit in both if hit.digest not in known and is_real(hit)]


def _files_with(repo: Repository, tree: str, needles: list[bytes]) -> list[str]:
    """As `TREE:path`. The needles go through stdin, where no other process can read them."""
    if not needles:
        return []
    flags = ("-l", "-z", "--no-color", "--no-recurse-submodules", "--fixed-strings", "-f", "-")
    done = run_git(repo.checkout, "grep", *flags, tree, stdin=b"\n".join(needles) + b"\n")
    return records(os.fsdecode(done.stdout))
