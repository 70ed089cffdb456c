"""Prizm docs that git does not track. They are lent to a workspace and merged back on landing."""

import json
import shutil
from pathlib import Path

from prizm.files import locked, write_atomically
from prizm.lifecycle import DOCS
from prizm.repo.git import ask_git
from prizm.repo.merging import keep_both
from prizm.repo.repository import Repository

# A doc's name, and its text before and after. None stands for no file.
type DocEdit = tuple[str, str | None, str | None]


class LocalDocs:
    def __init__(self, repo: Repository, workspace: Path, scratch: Path) -> None:
        self.repo = repo
        self.in_workspace = workspace / DOCS
        self.in_checkout = repo.checkout / DOCS
        self.as_lent = scratch / "docs-as-lent"
        # Edits that were made on another machine: each doc's text before and after.
        self.brought = scratch / "docs-brought.json"

    @property
    def in_use(self) -> bool:
        return self.as_lent.exists()

    def on_loan(self, base: str) -> dict[str, bytes] | None:
        """None where git tracks the docs, or will."""
        if self.repo.resolve(f"{base}:{DOCS}"):
            return None
        ignored = ask_git(self.repo.checkout, "check-ignore", "--no-index", f"{DOCS}/root.prizm")
        untracked = self.in_checkout.is_dir() and not self.repo.git("ls-files", "--", DOCS)
        return _contents(self.in_checkout) if ignored or untracked else None

    def lend(self, base: str) -> None:
        shutil.rmtree(self.as_lent, ignore_errors=True)
        if (docs := self.on_loan(base)) is None:
            return
        self.as_lent.mkdir(parents=True)
        for name, content in docs.items():
            write_atomically(self.as_lent / name, content)
            if self.in_workspace != self.in_checkout:
                write_atomically(self.in_workspace / name, content)
        for name, *texts in self.edits_brought():
            for folder, text in zip((self.as_lent, self.in_workspace), texts, strict=True):
                if text is None:
                    (folder / name).unlink(missing_ok=True)
                else:
                    write_atomically(folder / name, text.encode())

    def edits(self) -> dict[str, bytes | None]:
        """Each changed doc's path, with its content as it was lent."""
        before, after = _contents(self.as_lent), _contents(self.in_workspace)
        changed = (name for name in before | after if before.get(name) != after.get(name))
        return {f"{DOCS}/{name}": before.get(name) for name in changed}

    def edits_to_bring(self) -> list[DocEdit]:
        before, after = _contents(self.as_lent), _contents(self.in_workspace)
        changed = (name for name in before | after if before.get(name) != after.get(name))
        return [(name, _text(before.get(name)), _text(after.get(name))) for name in changed]

    def bring(self, edits: list[DocEdit]) -> None:
        """Takes effect with the next loan."""
        write_atomically(self.brought, json.dumps(edits).encode())

    def edits_brought(self) -> list[DocEdit]:
        return json.loads(self.brought.read_bytes()) if self.brought.exists() else []

    def undo(self) -> None:
        if self.in_use:
            shutil.rmtree(self.in_workspace, ignore_errors=True)
            shutil.copytree(self.as_lent, self.in_workspace)

    def merge_back(self) -> None:
        if (
            not self.in_use
            or self.in_workspace == self.in_checkout
            or not self.in_workspace.exists()
        ):
            return
        with locked(self.repo.records / "docs.lock"):
            ours, theirs = _contents(self.in_workspace), _contents(self.in_checkout)
            for path, before in self.edits().items():
                name = path.removeprefix(f"{DOCS}/")
                if name in ours:
                    current = theirs.get(name, before or b"")
                    merged = keep_both(self.repo, before or b"", current, ours[name])
                    write_atomically(self.in_checkout / name, merged)
                elif theirs.get(name) == before:
                    (self.in_checkout / name).unlink()
        shutil.rmtree(self.as_lent)


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace")


def _contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
