"""The output of `gh issue list --json`."""

import re
from pathlib import Path
from typing import Any

from prizm.backlog.importers.records import Record, as_list, records, status_word, text
from prizm.backlog.importers.source import Source

_GH_DEFAULT_LIMIT = 30
_REFERENCE = re.compile(r"(?:https?://[\w.-]+/)?([\w.-]+/[\w.-]+)?(?:#|/issues/|/pull/)(\d+)")
# The references may follow in a sentence, or in a list under a heading.
_DEPENDS = re.compile(
    r"(?P<denied>(?:\bnot|n['\u2019]t|\bno longer) )?\b(?:depends? on|blocked by|dependencies)\b"
    rf"(?P<references>(?:(?:[\s:,&*_+-]|\band\b|\bissues?\b|\[[ x]\]){{0,20}}{_REFERENCE.pattern}"
    r"(?: \([^()\n]*\)|[^\n]*(?=\n\s*[-*] (?:\[[ x]\] )?#\d))?)+)",
    re.IGNORECASE,
)


def read(path: Path, issues: list[Any]) -> Source:
    source = Source(format="GitHub", path=path)
    for issue in records(source, issues, "issues"):
        address = _REFERENCE.match(text(issue.peek("url")))
        repository = (address[1] or "").lower() if address else ""
        source.name = source.name or repository
        number = text(issue.take("number")) or (address[2] if address else "")
        state, reason = status_word(issue.take("state")), status_word(issue.take("stateReason"))
        labels = [_field(source, label, "name") for label in as_list(issue.take("labels"))]
        blockers = issue.take("blockedBy")
        if isinstance(blockers, dict):
            blockers = Record(source, blockers).take("nodes")
        parent = _field(source, issue.take("parent"), "number")
        # GitHub's internal id, which no one refers to.
        issue.take("id")
        item = issue.item()
        item.id = number and _id(source, repository, number)
        item.parent = parent and _id(source, repository, parent)
        item.context += [f"labels: {', '.join(labels)}"] if labels else []
        if state in ("closed", "merged"):
            item.status = "skipped" if reason in ("notplanned", "duplicate") else "completed"
        elif state != "open":
            source.notes.add("Neither open nor closed, so taken as pending", item.label)
        references = [("", _field(source, blocker, "number")) for blocker in as_list(blockers)]
        for phrase in _DEPENDS.finditer(item.description):
            references += [] if phrase["denied"] else _REFERENCE.findall(phrase["references"])
        item.needs += [_id(source, other.lower() or repository, it) for other, it in references]
        source.items.append(item)
    # Without `url`, the same file and number may next time be another repository's issue.
    source.ids_last = bool(source.name)
    if len(issues) == _GH_DEFAULT_LIMIT:
        remark = "These are exactly as many issues as gh lists by default. For all, pass it"
        source.notes.add(remark, "--limit 1000 --state all")
    return source


def _id(source: Source, repository: str, number: str) -> str:
    return f"{'' if repository == source.name else repository}#{number}"


def _field(source: Source, value: Any, key: str) -> str:
    return text(Record(source, value).take(key) if isinstance(value, dict) else value)
