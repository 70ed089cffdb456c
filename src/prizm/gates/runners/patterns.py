"""Gitignore-style patterns, without negation."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(path: str, patterns: Iterable[str]) -> bool:
    parts = path.split("/")
    for pattern in patterns:
        wanted = pattern.strip("/").split("/")
        anywhere = [] if "/" in pattern.rstrip("/") else ["**"]
        inside = ["*"] if pattern.endswith("/") else []
        if _starts_with(parts, anywhere + wanted + inside):
            return True
    return False


def _starts_with(parts: list[str], wanted: list[str]) -> bool:
    if not wanted or not parts:
        return not wanted
    if wanted[0] == "**":
        return any(_starts_with(parts[skip:], wanted[1:]) for skip in range(len(parts)))
    return fnmatchcase(parts[0], wanted[0]) and _starts_with(parts[1:], wanted[1:])
