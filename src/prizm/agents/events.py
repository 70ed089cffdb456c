"""Reads the JSON events that CLIs print, one a line."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from prizm.lifecycle.replies import Failure
from prizm.processes.jobs import Finished
from prizm.text import one_line, tail

type Event = dict[str, Any]

# A JavaScript program that shortens a text can cut an emoji in half, which JSON forbids.
_ESCAPE = re.compile(
    r"\\ud[89ab]..\\ud[c-f]..|(?P<half_a_pair>\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE
)
_TELLING_ARGUMENTS = ("command", "cmd", "file_path", "filePath", "path", "pattern", "url", "query")


def parse_event(line: bytes) -> Event:
    """Empty for a line that is cut off or is no JSON object."""
    if line.lstrip()[:1] != b"{":
        return {}
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return msgspec.json.decode(line, type=Event)
    mended = _ESCAPE.sub(
        lambda escape: "\ufffd" if escape["half_a_pair"] else escape[0],
        line.decode(errors="replace"),
    )
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(mended, type=Event)
    return {}


def read_events(output: Finished) -> Iterator[Event]:
    """One at a time, because a turn's output can be larger than is wise to hold."""
    return filter(None, map(parse_event, output.lines()))


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None wherever the shape is another."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def describe_call(tool: str, arguments: Any) -> str:
    """A tool call in a few words, such as `Bash: pytest -q`."""
    for name in _TELLING_ARGUMENTS:
        if isinstance(value := dig(arguments, name), str):
            return one_line(f"{tool}: {value[:1000]}", 200)
    return one_line(tool, 200)


def api_failure(status: int | None, message: str, retry_after: float | None = None) -> Failure:
    """Sort a provider's error by its HTTP status."""
    message = one_line(message)
    if status in (401, 402, 403):
        return Failure("auth", message)
    if status == 429:
        return Failure("rate_limit", message, retry_after)
    return Failure("failed", message)


def crash(output: Finished) -> Failure:
    """For a CLI that ended without an event that says how the turn went."""
    detail = tail(output.stderr_tail(), 1000) or "it printed no error"
    return Failure("failed", f"the agent exited with status {output.exit.code}: {detail}")
