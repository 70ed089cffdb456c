"""Keeps credentials and debris out of what no check covers: `.prizmkit/` and the message.

They are taken out instead of refused, because no later turn may edit most of these.
"""

import re
from typing import NamedTuple

from prizm.errors import PrizmError
from prizm.gates.debris import debris
from prizm.gates.runners.patterns import matches
from prizm.gates.secrets import WORTH_SCANNING, Edited, Secret, edited_files, secrets_in
from prizm.lifecycle import KIT
from prizm.lifecycle.validity import is_under
from prizm.project.config import GuardsConfig
from prizm.records.redaction import REDACTED, redact_bytes
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.text import listed

# Stands in for a path, and no file can have it.
MESSAGE = "/message"


class Cleaned(NamedTuple):
    tree: str
    message: str
    # What the user should know.
    note: str | None = None


def clean_commit(
    repo: Repository, parent: str, tree: str, message: str, guards: GuardsConfig
) -> Cleaned:
    before = trees.with_kit(repo, tree, trees.kit_of(repo, parent))
    return clean_change(repo, parent, before, tree, guards, message, is_prose=True)


def clean_change(
    repo: Repository,
    parent: str,
    before: str,
    tree: str,
    guards: GuardsConfig,
    message: str = "",
    *,
    is_prose: bool,
) -> Cleaned:
    """Looks only at what `tree` adds to `before`."""
    changes = {each.path: each for each in trees.changes(repo, before, tree)}
    litter = [
        it.rstrip("/") for paths in debris(repo, before, tree, guards).values() for it in paths
    ]
    left_out = {path for path in changes if any(is_under(path, each) for each in litter)}
    files = [Edited(MESSAGE, b"", message.encode())]
    for file in edited_files(repo, before, tree):
        if file.path not in left_out and not matches(file.path, guards.allow):
            files.append(file)

    blanked, hopeless = blank_all(repo, parent, files, is_prose=is_prose)
    left_out |= hopeless
    if MESSAGE in left_out:
        raise PrizmError(
            "The commit message holds a credential that cannot be taken out.",
            remedy="remove it from the task's title or the checks' commands.",
        )
    edits = {path: changes[path].old for path in left_out}
    for file in blanked:
        if file.path == MESSAGE:
            message = file.new.decode()
        elif file.path not in left_out:
            entry = changes[file.path].new
            assert entry
            edits[file.path] = trees.Entry(entry.mode, trees.write_blob(repo, file.new))
    if not edits:
        return Cleaned(tree, message)
    note = (
        f"credentials or debris under {KIT}/ were kept out of the commit: {listed(sorted(edits))}"
    )
    return Cleaned(trees.edit_tree(repo, tree, edits), message, note)


def blank_all(
    repo: Repository, parent: str, files: list[Edited], *, is_prose: bool
) -> tuple[list[Edited], set[str]]:
    """The files that held a credential, blanked, and the paths of those that still hold one."""
    secrets = _secrets(repo, parent, files, is_prose)
    holders = {secret.path for secret in secrets}
    blanked = [blank(file, secrets) for file in files if file.path in holders]
    return blanked, {secret.path for secret in _secrets(repo, parent, blanked, is_prose)}


def _secrets(repo: Repository, parent: str, files: list[Edited], is_prose: bool) -> list[Secret]:
    # Reports and receipts name objects and models, which would call for a scan each time.
    ids = rb"\b(?:tree=|base=|change=|Tree: )[0-9a-f]{16,64}\b|\bmodel=[\w.-]+-20[0-9]{6}\b"
    without_ids = [Edited(it.path, it.old, re.sub(ids, b"", it.new)) for it in files]
    return secrets_in(repo, parent, without_ids, is_prose=is_prose)


def blank(file: Edited, secrets: list[Secret]) -> Edited:
    """Kingfisher withholds what it found, so every word in that line which could be it goes."""
    if b"\0" in file.new:
        return file

    def hide(word: re.Match[bytes]) -> bytes:
        return REDACTED.encode() if re.search(WORTH_SCANNING, word[0]) else word[0]

    lines = file.new.split(b"\n")
    for secret in secrets:
        if secret.path == file.path and secret.kind != "private-key":
            lines[secret.line - 1] = re.sub(rb"[^\s\"'`]+", hide, lines[secret.line - 1])
    return Edited(file.path, file.old, redact_bytes(b"\n".join(lines)))
