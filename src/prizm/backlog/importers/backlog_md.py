"""Backlog.md: a Markdown file with YAML front matter for each task."""

import re
from collections.abc import Mapping
from pathlib import Path

from prizm.backlog.importers.markdown import BOX
from prizm.backlog.importers.records import (
    STATUSES,
    Record,
    as_list,
    last_if_none,
    status_word,
    text,
)
from prizm.backlog.importers.source import Item, Source
from prizm.backlog.importers.yaml_text import parse_yaml
from prizm.backlog.tasks import Status
from prizm.errors import PrizmError
from prizm.records.status import id_order

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_CRITERIA = re.compile(r"(?ims)^##[ \t]+acceptance criteria\b[^\n]*(.*?)(?=^## |\Z)")
_MARKERS = re.compile(r"(?im)^<!-- [\w:]+:(?:BEGIN|END) -->\n?|^## description[ \t]*$")


def is_task(content: str) -> bool:
    front = _FRONT_MATTER.match(content)
    keys = re.findall(r"(?m)^\W?(\w+)\W?[ \t]*:", front[1].lower() if front else "")
    return {"id", "title", "status"}.issubset(keys)


def read(path: Path, files: Mapping[Path, str], config: str = "") -> Source:
    source = Source(format="Backlog.md", path=path, ids_last=True)
    statuses = _statuses(source, config)
    order: dict[Item, tuple[float, str]] = {}
    for file, content in files.items():
        front = _FRONT_MATTER.match(content)
        # Old versions wrote `assignee: @name`, which is not YAML.
        head = re.sub(
            r"(?im)^(?:assignee|reporter)s?:.*(?:\n[ \t-].*)*", "", front[1] if front else ""
        )
        fields = parse_yaml(file, head)
        if not front or not isinstance(fields, dict):
            source.notes.add("Files without front matter were left out", file.name)
            continue
        record = Record(source, fields, file.name)
        ordinal, parent = record.number("ordinal"), text(record.take("parent_task_id", "parent"))
        item = record.item(statuses)
        item.parent = parent
        if file.parent.name.lower() == "completed" and item.status == "pending":
            item.status = "completed"
        _read_body(item, _MARKERS.sub("", content[front.end() :]))
        order[item] = last_if_none(ordinal), id_order(item.id.lower())
    source.items = sorted(order, key=order.__getitem__)
    _respell_references(source.items)
    return source


def _statuses(source: Source, config: str) -> dict[str, Status]:
    """The board's own columns, of which the last means done."""
    fields = parse_yaml(source.path / "config.yml", config) or {}
    if not isinstance(fields, dict):
        raise PrizmError(f"{source.path}/config.yml has no settings.", remedy="correct it.")
    columns = [status_word(it) for it in as_list(Record(source, fields).take("statuses"))]
    own: dict[str, Status] = dict.fromkeys(columns, "pending")
    if len(columns) > 1 and not any(STATUSES.get(word) == "completed" for word in columns):
        own[columns[-1]] = "completed"
    elif columns:
        # A column after Done, such as Released, is reported as unknown and not guessed at.
        own.pop(columns[-1])
    return own | STATUSES


def _read_body(item: Item, body: str) -> None:
    if section := _CRITERIA.search(body):
        lines = section[1].split("\n")
        boxes = [BOX.match(line) for line in lines]
        item.criteria += [re.sub(r"^#\d+ ", "", box["text"].strip()) for box in boxes if box]
        rest = "\n".join(line for line, box in zip(lines, boxes, strict=True) if not box)
        body = body[: section.start()] + rest + body[section.end() :]
    item.description = re.sub(r"\n{3,}", "\n\n", f"{item.description}\n\n{body}").strip()


def _respell_references(items: list[Item]) -> None:
    """A reference may keep an old prefix, or pad its numbers differently: task-7.1, BACK-7.01."""
    exact = {item.id.lower() for item in items}
    by_number = {_number(item.id): item.id for item in items}

    def respelled(name: str) -> str:
        is_plain = name.lower() in exact or name.lower().startswith("draft")
        return name if is_plain or not _number(name) else by_number.get(_number(name), name)

    for item in items:
        item.needs = [respelled(name) for name in item.needs]
        item.parent = respelled(item.parent)


def _number(name: str) -> tuple[str, ...]:
    return tuple(part.lstrip("0") for part in re.findall(r"\d+", name.rpartition("-")[2]))
