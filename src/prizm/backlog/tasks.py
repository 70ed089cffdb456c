"""One task of a list, read from whatever its author typed."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from prizm.backlog.document import by_plain_key, plain_key, shown
from prizm.errors import PrizmError
from prizm.text import one_line

Status = Literal[
    "pending",
    "in_progress",
    "completed",
    "failed",
    "skipped",
    "auto_skipped",
    "split",
    "needs_info",
]
_STATUSES: dict[str, Status] = {plain_key(status): status for status in get_args(Status)}
_STATUSES |= dict.fromkeys(("triaging", "reproducing", "fixing", "verifying"), "in_progress")
PRIORITIES = {"critical": 0, "high": 1, "medium": 2, "low": 3}
SIZES = {"low": 1.0, "medium": 2.0, "high": 4.0, "critical": 6.0}
# Also what git accepts in a branch name, and no command line mistakes for an option.
_ID = re.compile(r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(?<!\.)(?<!\.lock)")
UNRANKED = float("inf")


class ListedTask(Struct, kw_only=True):
    id: str
    title: str
    status: Status = "pending"
    # Lower goes first.
    priority: float = PRIORITIES["medium"]
    size: float = SIZES["medium"]
    dependencies: tuple[str, ...] = ()
    model: str | None = None
    # For a `split` task: the listed tasks that took its place.
    parts: tuple[str, ...] = ()
    # The task as the file has it.
    fields: dict[str, Any] = {}


class _Invalid(Exception):
    """A task's fault and its fix, before the file and the task are named."""


def read_task(path: Path, position: int, entry: Any) -> ListedTask:
    name = f"number {position}"
    try:
        if not isinstance(entry, dict):
            raise _Invalid(f"is {shown(entry)}", 'write it as {"id": …, "title": …}.')
        fields = by_plain_key(path, entry)
        name = _id(fields.get("id"))
        return ListedTask(
            id=name,
            title=_title(fields.get("title")),
            status=_status(fields.get("status")),
            priority=_priority(fields),
            size=_size(fields.get("estimatedcomplexity") or fields.get("complexity")),
            dependencies=_ids(fields.get("dependencies")) + _ids(fields.get("dependson")),
            model=_model(fields.get("model")),
            fields=entry,
        )
    except _Invalid as invalid:
        fault, fix = invalid.args
        raise PrizmError(f"{path}: task {name} {fault}.", remedy=fix) from None


def field(task: ListedTask, key: str) -> Any:
    wanted = plain_key(key)
    return next((value for name, value in task.fields.items() if plain_key(name) == wanted), None)


def _text(value: Any) -> str | None:
    """None for what is not a single value. An absent one is empty."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    return str(value) if type(value) in (int, float) else None


def _id(value: Any) -> str:
    text = _text(value)
    if not text or not _ID.fullmatch(text):
        raise _Invalid(
            "has no id" if text == "" else f"has the id {shown(value)}",
            "give it one like F-001. Ids name folders and branches, so they take up to 64 ASCII "
            "letters, digits, '-', '_' and single inner dots, with no '-' first or '.lock' last.",
        )
    return text


def _title(value: Any) -> str:
    if title := one_line(_text(value) or ""):
        return title
    raise _Invalid("has no title", 'add "title": "…" to it.')


def _status(value: Any) -> Status:
    text = _text(value)
    status = None if text is None else _STATUSES.get(plain_key(text or "pending"))
    if status is None:
        raise _Invalid(f"has the status {shown(value)}", f"use {', '.join(get_args(Status))}.")
    return status


def _priority(fields: dict[str, Any]) -> float:
    text = _text(fields.get("priority"))
    if text == "":
        # Severity only stands in, so a word from another scale is no reason to refuse the list.
        severity = _rank(_text(fields.get("severity")) or "")
        return UNRANKED if severity is None else severity
    rank = _rank(text or "")
    if rank is None:
        raise _Invalid(
            f"has the priority {shown(fields['priority'])}",
            f"use {', '.join(PRIORITIES)}, or a number (1 goes before 2).",
        )
    return rank


@cache
def _rank(text: str) -> float | None:
    number = re.fullmatch(r"[Pp]?(-?[0-9]{1,15}(?:\.[0-9]+)?)", text)
    return float(number[1]) if number else PRIORITIES.get(text.lower())


def _size(value: Any) -> float:
    return SIZES.get((_text(value) or "").lower(), SIZES["medium"])


def _ids(value: Any) -> tuple[str, ...]:
    ids: list[str] = []
    for item in value if isinstance(value, list) else [value]:
        text = _text(item)
        if text is None:
            raise _Invalid(f"has the dependency {shown(item)}", 'list ids, as in ["F-001"].')
        ids += text.replace(",", " ").split()
    return tuple(ids)


def _model(value: Any) -> str | None:
    text = _text(value)
    if text is None or text.startswith("-") or not text.isprintable():
        raise _Invalid(f"has the model {shown(value)}", "give a model's name, or leave it out.")
    return text or None
