"""The three ways in which `init` writes: a file of its own, a marked block, merged settings.

Each can be repeated and reversed, and none changes a character that the user wrote.
"""

import json
import os
import re
from hashlib import sha256
from pathlib import Path
from typing import Any

from prizm.errors import PrizmError
from prizm.files import write_atomically

_STAMP = re.compile(r"(?m)^# From prizm init \((\w{8})\)\. Edit it, and it is yours\.\n")
_BEGIN, _END = "<!-- prizm:begin -->", "<!-- prizm:end -->"
_BLOCK = re.compile(rf"(?s)(?P<gap>\r?\n)?{_BEGIN}(?:(?!{_BEGIN}).)*?{_END}(?P<end>\r?\n)?")


class LeftAlone(Exception):
    """Why a file cannot be changed safely."""


class Edits:
    """Changes to a folder's files, collected first so that they can be shown before any is made."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # By real path, as CLAUDE.md is often a link to AGENTS.md. None deletes.
        self.texts: dict[Path, str | None] = {}

    def read(self, name: str) -> str | None:
        path = self._real(name)
        return self.texts[path] if path in self.texts else _read(path)

    def write(self, name: str, text: str | None) -> None:
        if text != self.read(name):
            self.texts[self._real(name)] = text

    def names(self) -> list[str]:
        return [os.path.relpath(path, self.root.resolve()) for path in self.texts]

    def apply(self) -> None:
        try:
            # Deletions go last, so that a file which is being moved always exists somewhere.
            for path, text in sorted(self.texts.items(), key=lambda edit: edit[1] is None):
                self._apply(path, text)
        except OSError as error:
            raise PrizmError(
                f"Cannot write {error.filename}: {error.strerror}.",
                remedy="correct that, and run the same command again.",
            ) from None

    def _apply(self, path: Path, text: str | None) -> None:
        if text is not None:
            mode = path.stat().st_mode if path.exists() else None
            write_atomically(path, text.encode())
            if mode is not None:
                path.chmod(mode)
            return
        path.unlink()
        for folder in path.parents:
            if folder == self.root.resolve() or any(folder.iterdir()):
                break
            folder.rmdir()

    def _real(self, name: str) -> Path:
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root.resolve()):
            raise LeftAlone("it links out of the project")
        return path


def _read(path: Path) -> str | None:
    try:
        # Plain UTF-8 from bytes keeps a byte-order mark and the line ends as they are.
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise LeftAlone("it is not UTF-8 text") from None
    except OSError as error:
        raise LeftAlone(str(error.strerror).lower()) from None


def stamped(text: str) -> str:
    """With a comment by which any clone can tell later that nobody has edited it."""
    stamp = f"# From prizm init ({_digest(text)}). Edit it, and it is yours.\n"
    head = "---\n" if text.startswith("---\n") else ""
    return head + stamp + text.removeprefix(head)


def has_stamp(text: str) -> bool:
    return bool(_STAMP.search(_plain(text)))


def is_unedited(text: str) -> bool:
    stamp = _STAMP.search(_plain(text))
    return bool(stamp and stamp[1] == _digest(_plain(text).replace(stamp[0], "", 1)))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def with_block(text: str, body: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    block = f"{_BEGIN}\n{body}\n{_END}".replace("\n", newline)
    if found := _BLOCK.search(text):
        block = f"{found['gap'] or ''}{block}{found['end'] or ''}"
        return text[: found.start()] + block + text[found.end() :]
    if not text:
        return block + newline
    # A file that ends without a line end still does, so that it can be restored exactly.
    return text + newline + block + newline * text.endswith("\n")


def without_block(text: str) -> str:
    def closed_up(found: re.Match[str]) -> str:
        before, after = text[: found.start()], text[found.end() :]
        joins_lines = before and not before.endswith("\n") and (after or found["end"])
        return (found["gap"] or found["end"] or "") if joins_lines else ""

    return _BLOCK.sub(closed_up, text)


def with_settings(text: str | None, wanted: dict[str, Any]) -> str:
    present = _settings(text)
    merged = _merged(present, wanted)
    return text if text and merged == present else _like(text or "", merged)


def without_settings(text: str, added: dict[str, Any], original: str | None) -> str | None:
    """`original` is the file from before `init`. What that already held stays."""
    present, before = _settings(text), _settings(original)
    rest = _subtracted(present, added, before)
    if rest == present:
        return text
    return original if rest == before else _like(text, rest)


def _settings(text: str | None) -> dict[str, Any]:
    try:
        settings = json.loads(_plain(text or "").strip() or "{}")
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise LeftAlone("it is not a plain JSON object")
    return settings


def _merged(present: Any, wanted: Any) -> Any:
    if type(present) is not type(wanted):
        raise LeftAlone("its permissions are in a form that takes no further rules")
    if isinstance(wanted, dict):
        return present | {key: _merged(present.get(key, it), it) for key, it in wanted.items()}
    if isinstance(wanted, list):
        return present + [rule for rule in wanted if rule not in present]
    return present


def _subtracted(present: dict[str, Any], added: dict[str, Any], before: Any) -> dict[str, Any]:
    rest = dict(present)
    before = before if isinstance(before, dict) else {}
    for key in added.keys() & present.keys():
        value, ours = present[key], added[key]
        if isinstance(value, dict) and isinstance(ours, dict):
            rest[key] = _subtracted(value, ours, before.get(key))
        elif isinstance(value, list) and isinstance(ours, list):
            rest[key] = [it for it in value if it not in ours or it in (before.get(key) or [])]
        if key not in before and (rest[key] in ({}, []) or value == ours):
            del rest[key]
    return rest


def _like(text: str, settings: dict[str, Any]) -> str:
    indent = re.search(r"\n([ \t]+)", text)
    written = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", "\r\n") if "\r\n" in text else written
