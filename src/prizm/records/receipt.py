"""A commit's receipt, and its form as trailers.

Receipts stay in users' histories for good. Readers pass over fields and trailers that they do not
know, so those can be added freely; changing what one means takes a new `VERSION`.
"""

import json
import re
import textwrap
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

VERSION = 1
WIDTH = 72

ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]


class Part(Struct, frozen=True, omit_defaults=True):
    pass


class CheckResult(Part, frozen=True):
    name: str
    outcome: str
    command: str
    cwd: str = "."
    counts: str = ""
    flaky: str = ""


class ReviewResult(Part, frozen=True):
    stage: str
    rounds: int
    responses: int
    independent: bool
    downgrade: str = ""


class DeclaredTestChange(Part, frozen=True):
    path: str
    reason: str


class Permission(Part, frozen=True):
    """Who allowed the commit, or one of the things that it was held for."""

    of: str
    mode: str
    owner: str


class Worker(Part, frozen=True):
    name: str
    turns: int
    cost_usd: float
    model: str = ""


class Receipt(Part, frozen=True):
    version: int
    # What was checked, and what the change sat on. Both are without `.prizmkit/`.
    tree: ObjectId
    base: ObjectId
    # Names the difference between them, and survives a clean rebase.
    change: str
    in_place: bool
    task: str
    agent: Worker
    checks: list[CheckResult] = []
    reviews: list[ReviewResult] = []
    test_changes: list[DeclaredTestChange] = []
    authority: list[Permission] = []


class Unreadable(Exception):
    pass


_LISTS = {
    "Check": "checks",
    "Review": "reviews",
    "Test-Change": "test_changes",
    "Authority": "authority",
}
_TRAILER = re.compile(r"^Prizm-([\w-]+): *(.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+)=("(?:\\.|[^"\\])*"|[^\s"]+)(?: |$)')


def as_trailers(receipt: Receipt) -> str:
    fields = msgspec.to_builtins(receipt)
    task, agent = fields.pop("task"), fields.pop("agent")
    listed = [(key, part) for key, name in _LISTS.items() for part in fields.pop(name, [])]
    parts = [("Receipt", fields), *listed, ("Agent", agent)]
    return "".join([f"Prizm-Task: {task}\n", *(_trailer(key, part) for key, part in parts)])


def _trailer(key: str, fields: dict[str, Any]) -> str:
    line = " ".join([f"Prizm-{key}:", *(f"{name}={_value(it)}" for name, it in fields.items())])
    # Folded, because commit-msg hooks commonly refuse long lines.
    folding = textwrap.TextWrapper(WIDTH, subsequent_indent=" ", break_on_hyphens=False)
    folding.break_long_words = False
    return folding.fill(line) + "\n"


def _value(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"[\w./@:+-]+", value, re.ASCII):
        return value
    # Unfolding makes one space of many, and a terminal would act on control characters.
    return re.sub(
        r"(?<= ) |[^ -~]",
        lambda it: it[0] if it[0] != " " and it[0].isprintable() else _escaped(it[0]),
        json.dumps(value, ensure_ascii=False),
    )


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1] if ord(character) > 0xFFFF else f"\\u{ord(character):04x}"


def read_receipt(message: str) -> Receipt | None:
    """Looks at every paragraph, since hooks and `cherry-pick -x` add theirs below the trailers."""
    found: dict[str, list[str]] = {}
    for key, text in _TRAILER.findall(message.replace("\r\n", "\n")):
        found.setdefault(key, []).append(re.sub(r"\s*\n\s*", " ", text).strip())
    if "Receipt" not in found:
        return None
    if len(found["Receipt"]) > 1:
        raise Unreadable("it holds the receipts of several commits, as after a squash")
    version = re.match(r"version=(\d{1,9})\b", found["Receipt"][0])
    if version and int(version[1]) > VERSION:
        raise Unreadable(f"its receipt has version {version[1]}, which needs a newer Prizm")
    try:
        fields = _fields(found["Receipt"][0])
        fields |= {name: list(map(_fields, found.get(key, []))) for key, name in _LISTS.items()}
        fields |= {"task": found["Task"][0], "agent": _fields(found["Agent"][0])}
        return msgspec.convert(fields, Receipt, strict=False)
    except KeyError as key:
        raise Unreadable(f"its receipt lacks the trailer Prizm-{key.args[0]}") from None
    except ValueError as error:
        raise Unreadable(f"its receipt is damaged ({error})") from None


def _fields(text: str) -> dict[str, Any]:
    fields, position = {}, 0
    while position < len(text):
        if not (field := _FIELD.match(text, position)):
            raise ValueError(f"`{text[position : position + 30]}` is no name=value")
        fields[field[1]] = json.loads(field[2]) if field[2].startswith('"') else field[2]
        position = field.end()
    # Half of a surrogate pair is valid in JSON, and could be neither printed nor run.
    "".join(fields.values()).encode()
    return fields
