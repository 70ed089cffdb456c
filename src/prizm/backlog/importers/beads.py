"""beads' `issues.jsonl`, or the same issues as an array."""

from pathlib import Path
from typing import Any

from prizm.backlog.document import plain_key
from prizm.backlog.importers.records import Record, as_list, records, status_word, text
from prizm.backlog.importers.source import Item, Source

_PRIORITIES = ("critical", "high", "medium", "low")


def read(path: Path, issues: list[Any]) -> Source:
    source = Source(format="beads", path=path, ids_last=True)
    blocked = []
    for issue in records(source, issues, "issues"):
        status = status_word(issue.peek("status"))
        kind = text(issue.take("_type")).lower()
        if (kind not in ("", "issue") and "title" not in issue) or status == "tombstone":
            name = text(issue.take("id", "key")) or "no id"
            what = "deleted" if status == "tombstone" else kind
            source.notes.add("Lines that are not work were left out", f"{name} ({what})")
            continue
        priority = issue.number("priority")
        is_epic = text(issue.take("issue_type")).lower() == "epic"
        links = as_list(issue.take("dependencies"))
        item = issue.item()
        item.is_epic = is_epic
        if priority is not None:
            item.priority = _PRIORITIES[int(min(max(priority, 0), 3))]
        for link in links:
            fields = link if isinstance(link, dict) else {"depends_on_id": link}
            _link(source, item, Record(source, fields))
        source.items.append(item)
        blocked += [item] if status == "blocked" else []
    # One that is blocked by nothing in the file waits for something that Prizm cannot see.
    for item in blocked:
        if item.needs:
            item.status = "pending"
    return source


def _link(source: Source, item: Item, link: Record) -> None:
    target = text(link.take("depends_on_id", "id"))
    kind = text(link.take("type", "dependency_type")).lower() or "blocks"
    if kind == "blocks":
        item.needs.append(target)
    elif plain_key(kind) == "parentchild":
        item.parent = target
    else:
        item.context.append(f"{kind}: {target}")
        if plain_key(kind) not in ("related", "relatesto", "discoveredfrom"):
            remark = "Links that Prizm does not enforce"
            source.notes.add(remark, f"{item.label} {kind} {target}")
