"""Gitignore-style patterns. The last one that matches decides, and `!` makes it an exception."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(path: str, patterns: Sequence[str]) -> bool:
    parts = path.split("/")
    for written in reversed(patterns):
        pattern = written.strip().removeprefix("!")
        pattern = pattern[1:] if pattern.startswith("./") else pattern
        wanted = pattern.strip("/").split("/")
        anywhere = [] if "/" in pattern.rstrip("/") else ["**"]
        inside = ["*"] if pattern.endswith("/") else []
        if _starts_with(parts, anywhere + wanted + inside):
            return not written.strip().startswith("!")
    return False


def _starts_with(parts: list[str], wanted: list[str]) -> bool:
    if not wanted or not parts:
        return not wanted
    if wanted[0] == "**":
        return any(_starts_with(parts[skip:], wanted[1:]) for skip in range(len(parts)))
    return fnmatchcase(parts[0], wanted[0]) and _starts_with(parts[1:], wanted[1:])
