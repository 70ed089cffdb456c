"""Finds values in valid JSON text, so that one can change while every other character stays."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str
    # The white space before the key, and what lies between the key and its value.
    lead: str
    colon: str
    start: int
    end: int


def skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def members(text: str, opening: int) -> Iterator[Member]:
    """The members of the object whose brace is at `opening`."""
    position = opening
    while text[position] != "}" and text[key_start := skip_space(text, position + 1)] != "}":
        key, key_end = _DECODER.raw_decode(text, key_start)
        start = skip_space(text, skip_space(text, key_end) + 1)
        end = _DECODER.raw_decode(text, start)[1]
        yield Member(key, text[position + 1 : key_start], text[key_end:start], start, end)
        position = skip_space(text, end)


def element_starts(text: str, opening: int) -> Iterator[int]:
    """Where each element starts in the array whose bracket is at `opening`."""
    position = opening
    while text[position] != "]" and text[start := skip_space(text, position + 1)] != "]":
        yield start
        position = skip_space(text, _DECODER.raw_decode(text, start)[1])
