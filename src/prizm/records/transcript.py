"""Reads what an agent printed a piece at a time, as one turn can print hundreds of megabytes."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from msgspec import Struct

from prizm.records.redaction import redact
from prizm.text import one_line

PAGE_BYTES = 64 * 2**10
MAX_LINES_SHOWN_APART = 500
# Where the CLIs' events keep what a person would want to read.
_TELLING_KEYS = {
    *("name", "tool", "toolName", "tool_name", "command", "file_path", "filePath", "path"),
    *("text", "content", "output", "aggregated_output", "result", "summary", "question", "message"),
}


class Entry(Struct, frozen=True):
    # The event's type and its text in short. Both are empty for lines that are no JSON event.
    kind: str
    gist: str
    text: str


def page_count(path: Path) -> int:
    try:
        return max(1, -(-os.stat(path).st_size // PAGE_BYTES))
    except FileNotFoundError:
        return 1


def read_page(path: Path, page: int) -> bytes:
    """Pages count from 1 and end at a line's end, unless that line is longer than a page."""
    try:
        with path.open("rb") as file:
            start, end = (_boundary(file, number * PAGE_BYTES) for number in (page - 1, page))
            file.seek(start)
            return file.read(end - start)
    except FileNotFoundError:
        return b""


def entries(output: bytes) -> list[Entry]:
    lines = redact(output.decode(errors="replace")).removesuffix("\n").split("\n")
    found: list[Entry] = []
    plain: list[str] = []
    for line in lines:
        if len(found) < MAX_LINES_SHOWN_APART and (event := _event(line)):
            found += [Entry("", "", "\n".join(plain)), event] if plain else [event]
            plain = []
        else:
            plain.append(line)
    return [*found, Entry("", "", "\n".join(plain))] if any(plain) else found


def _boundary(file: BinaryIO, offset: int) -> int:
    if offset == 0:
        return 0
    file.seek(offset - 1)
    rest = file.readline(PAGE_BYTES)
    return offset - 1 + len(rest) if rest.endswith(b"\n") else offset


def _event(line: str) -> Entry | None:
    if not line.startswith("{"):
        return None
    try:
        event = json.loads(line)
        gist = one_line(" · ".join(_telling(event, "")), 300)
        text = json.dumps(event, indent=2, ensure_ascii=False)
    except ValueError, RecursionError:
        return None
    return Entry(one_line(str(event.get("type") or "reply"), 40), gist, text)


def _telling(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _telling(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _telling(item, key)
    elif isinstance(value, str) and value and key in _TELLING_KEYS:
        yield value[:300]
