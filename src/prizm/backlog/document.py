"""A task list as a JSON file: its name, its limits, and finding the tasks in it."""

import json
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from prizm.errors import PrizmError
from prizm.lifecycle.replies import Kind
from prizm.text import one_line

FILE_NAMES: dict[Kind, str] = {
    "feature": "feature-list.json",
    "bugfix": "bug-fix-list.json",
    "refactor": "refactor-list.json",
}
ARRAYS: dict[Kind, str] = {"feature": "features", "bugfix": "bugs", "refactor": "refactors"}
MAX_TASKS = 20_000
MAX_MIB = 64
_SPLIT_THE_LIST = "move the completed tasks to another file, or split the list."


@cache
def plain_key(key: str) -> str:
    """One spelling for `completion_notes`, `Completion Notes` and `completionNotes`."""
    return "".join(key.lower().replace("_", " ").replace("-", " ").split())


def by_plain_key(path: Path, fields: dict[str, Any]) -> dict[str, Any]:
    plain = {plain_key(key): value for key, value in fields.items()}
    if len(plain) < len(fields):
        raise _repeated_key(path, list(fields.items()), plain_key)
    return plain


def shown(value: object) -> str:
    """A value of the user's, for a message."""
    return one_line(json.dumps(value, ensure_ascii=False), 80)


def read_content(path: Path) -> bytes:
    try:
        check_size(f"{path} is", path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise PrizmError(
            f"Cannot read the task list {path}: {error.strerror}.",
            remedy="check the path, or create the list there.",
        ) from None


def decode(path: Path, kind: Kind, content: bytes) -> tuple[dict[str, Any], list[Any]]:
    """The list's own fields by plain key, and its array of tasks."""
    document = parse_json(path, as_text(path, content))
    fields = by_plain_key(path, document) if isinstance(document, dict) else {}
    entries = fields.get(ARRAYS[kind])
    if not isinstance(entries, list):
        for other, array in ARRAYS.items():
            if isinstance(fields.get(array), list):
                raise PrizmError(
                    f"{path} is a {other} list, not a {kind} list.",
                    remedy=f"use it with `prizm {other}`.",
                )
        raise PrizmError(
            f'{path} has no "{ARRAYS[kind]}" array.',
            remedy=f'write it as {{"{ARRAYS[kind]}": [{{"id": …, "title": …}}]}}.',
        )
    check_count(f"{path} has", len(entries))
    return fields, entries


def check_count(subject: str, count: int) -> None:
    if count > MAX_TASKS:
        raise PrizmError(
            f"{subject} {count:,} tasks, and the limit is {MAX_TASKS:,}.", remedy=_SPLIT_THE_LIST
        )


def check_size(subject: str, size: int) -> None:
    if size > MAX_MIB * 2**20:
        raise PrizmError(f"{subject} over the limit of {MAX_MIB} MiB.", remedy=_SPLIT_THE_LIST)


def as_text(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise PrizmError(f"{path} is not UTF-8 text.", remedy="save it as UTF-8.") from None


def parse_json(path: Path, text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = dict(pairs)
        # JSON readers keep the last of two `dependencies`, and silently drop the first.
        if len(fields) < len(pairs):
            raise _repeated_key(path, pairs, str)
        return fields

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise PrizmError(
            f"{path} is not valid JSON: {error}.",
            remedy="correct it there. JSON takes straight double quotes, no comments, and no "
            "comma before a closing bracket.",
        ) from None


def _repeated_key(
    path: Path, pairs: list[tuple[str, Any]], identity: Callable[[str], str]
) -> PrizmError:
    counts = Counter(identity(key) for key, _ in pairs)
    repeated = next(key for key, _ in pairs if counts[identity(key)] > 1)
    owner = next((f" in task {shown(value)}" for key, value in pairs if key == "id"), "")
    return PrizmError(f"{path} has {shown(repeated)} twice{owner}.", remedy="keep only one.")
