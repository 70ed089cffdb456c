"""The Markdown that reports are made of. No text put into it can add a heading, field or tag."""

import re
from collections.abc import Mapping

from prizm.text import one_line, printable, without_mentions


def inline(value: object) -> str:
    text = one_line(str(value), 4000).replace("<", "&lt;").replace("](", "]\\(")
    return text.replace("## ", "#\\# ") or "none given"


def literal(text: str) -> str:
    """For a forge, where text could also link, format, notify people or close an issue."""
    line = re.sub(r"\s+", " ", printable(text))
    unlinked = re.sub(r"(?i)(?<=:)(?=//)|(?<=www)(?=\.)|(?<=#)|(?<=gh-)", "\u2060", line)
    return re.sub(r"[\\`*_~\[\]<>|&$#]", r"\\\g<0>", without_mentions(unlinked))


def section(heading: str, fields: Mapping[str, object]) -> str:
    lines = "".join(f"- {name}: {inline(value)}\n" for name, value in fields.items())
    return f"{heading}\n\n{lines}"


def fenced(text: str) -> str:
    text = printable(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n"
