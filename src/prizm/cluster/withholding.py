"""Keeps credentials, .env files and debris from leaving the machine that they turned up on."""

from typing import Any

import msgspec

from prizm.gates.artifacts import blank_all, clean_change
from prizm.gates.secrets import Edited
from prizm.lifecycle.events import Repair, Withheld
from prizm.records.redaction import REDACTED, redact, redact_fields
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.repo.snapshots import snapshot_of
from prizm.runner.work import Work
from prizm.text import listed


class Censor:
    """Remembers what it has passed, since each scan takes half a second."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self.trees: set[str] = set()
        self.texts: dict[str, str] = {}

    def trust(self, value: object) -> None:
        """For what came through the remote, and so has passed on another machine."""
        self.texts.update((text, text) for text in _texts_in(msgspec.to_builtins(value)))

    def clean[T](self, value: T, base: str) -> T:
        """`value` with the credentials in its texts blanked."""
        fields = msgspec.to_builtins(value)
        new = list(_texts_in(fields) - self.texts.keys())
        files = {
            f"{number}.txt": redact(text).encode(errors="replace")
            for number, text in enumerate(new)
        }
        edited = [Edited(path, b"", content) for path, content in files.items()]
        blanked, hopeless = blank_all(self.repo, base, edited, is_prose=True)
        files |= {file.path: file.new for file in blanked}
        files |= dict.fromkeys(hopeless, REDACTED.encode())
        for text, content in zip(new, files.values(), strict=True):
            self.texts[text] = self.texts[content.decode()] = content.decode()
        return msgspec.convert(redact_fields(fields, self.texts.__getitem__), type(value))

    def withhold(self, work: Work) -> bool:
        """True if it had to edit the task's work."""
        repo, task, snapshot = self.repo, work.task, work.snapshot
        if snapshot.tree in self.trees:
            return False
        base, guards = snapshot.base, work.run.config.guards
        tree = snapshot.tree
        if snapshot.code not in self.trees:
            code_before = trees.with_kit(repo, base, trees.kit_of(repo, tree))
            tree = clean_change(repo, base, code_before, tree, guards, is_prose=False).tree
        kit_before = trees.with_kit(repo, tree, trees.kit_of(repo, base))
        tree = clean_change(repo, base, kit_before, tree, guards, is_prose=True).tree
        self.trees |= {tree, trees.code_of(repo, tree)}
        if tree == snapshot.tree:
            return False
        cleaned = snapshot_of(repo, base, tree, snapshot.strays)
        in_code = trees.changed_paths(repo, snapshot.code, cleaned.code)
        repair = _repair(in_code, task.repair) if in_code else None
        work.record(Withheld(cleaned, trees.changed_paths(repo, snapshot.tree, tree)[:100], repair))
        return True


def _repair(paths: list[str], due: Repair | None) -> Repair:
    detail = (
        f"Credentials, .env files, installed dependencies or very large files were taken out of "
        f"the change: {listed(paths, 20)}. Where {REDACTED} now stands, read the value from the "
        "environment. Add to .gitignore what must exist and cannot be committed."
    )
    if due:
        return Repair(due.cause, f"{due.detail}\n\n{detail}", due.paths)
    return Repair("gate", detail, paths[:100])


def _texts_in(fields: Any) -> set[str]:
    found: set[str] = set()

    def note(text: str) -> str:
        found.add(text)
        return text

    redact_fields(fields, note)
    return found
