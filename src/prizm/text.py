"""Keeps text from users, agents and tools inert wherever Prizm shows it."""

import re

_ESCAPE_SEQUENCES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """Drop whatever a terminal would act on instead of showing."""
    return re.sub(f"{_ESCAPE_SEQUENCES}|{_CONTROL_CHARACTERS}", "", text)


def visible(text: str) -> str:
    """For code under review, where a dropped control character could hide what a line does."""
    return re.sub(_CONTROL_CHARACTERS, lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 2000) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def without_mentions(text: str) -> str:
    """An invisible joiner keeps `@everyone` and `<!channel>` from calling anyone."""
    return re.sub(r"@|<(?=[!#])", "\\g<0>\u2060", text)


def tail(text: str, limit: int = 4000) -> str:
    """The end of a program's output, where its verdict is."""
    text = printable(text[-4 * limit :]).strip()
    return text if len(text) <= limit else "…" + text[-limit:]


def listed(items: list[str], limit: int = 8) -> str:
    rest = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
