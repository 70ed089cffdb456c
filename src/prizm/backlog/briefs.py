"""Renders a listed task as the description that the agent gets."""

from collections.abc import Iterator, Mapping
from typing import Any

from prizm.backlog.document import plain_key
from prizm.backlog.tasks import ListedTask, field
from prizm.text import printable

_FIRST = ("acceptancecriteria", "subfeatures", "usercontext")
# Shown elsewhere, or only about running the list. Every other field may matter to the work.
_LEFT_OUT = frozenset(
    plain_key(key)
    for key in (
        *("id", "title", "description", "status", "model", "completion_notes"),
        *("priority", "dependencies", "depends_on", "estimated_complexity", "complexity"),
        *("session_granularity", "critic", "critic_count", "imported_from"),
    )
)


def describe(task: ListedTask, context: Mapping[str, Any]) -> str:
    # The list's format asks for a criterion, so a task without one repeats its title.
    keys = [
        key
        for key, value in task.fields.items()
        if plain_key(key) not in _LEFT_OUT and value != [task.title]
    ]
    keys.sort(key=lambda key: plain_key(key) not in _FIRST)
    sections = [inline(field(task, "description")) or task.title]
    for key, value in (*((key, task.fields[key]) for key in keys), *context.items()):
        label = key.replace("_", " ").capitalize()
        sections.extend(_section(label, value))
    return printable("\n\n".join(sections))


def _section(label: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        items = list(_labelled(value))
    elif isinstance(value, list):
        items = [text for text in map(inline, value) if text]
    else:
        items = []
        if text := inline(value):
            yield f"{label}: {text}"
    if items:
        yield "\n- ".join([f"{label}:", *(item.replace("\n", "\n  ") for item in items)])


def _labelled(fields: dict[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if (text := inline(value)) and (key, value) != ("description", fields.get("title")):
            yield f"{key}: {text}"


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(_labelled(value))
    if isinstance(value, list):
        return "; ".join(filter(None, map(inline, value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).strip()
