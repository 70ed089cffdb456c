import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.agents.answers import json_in, strict_schema
from prizm.agents.events import parse_event

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.text(), VALUES, max_size=3)


@given(
    OBJECTS.filter(bool),
    st.sampled_from(["%s", 'Like {"a": 1} or {x}:\n```json\n%s\n```\nDone {now}.']),
)
def test_the_last_object_in_a_text_is_the_answer(answer, frame):
    assert json_in(frame % json.dumps(answer, indent=1)) == answer


@pytest.mark.parametrize(
    "text",
    [
        "All done.",
        'Like {"findings": []}. Mine: {"findings": [{"problem": "a"}, {"problem": "cut o',
        '{"summary": "a "quoted" word", "findings": [{"problem": "a"}]}',
        '{"summary": "a "quoted" word", "more": {}}',
        '{"summary": "it prints {"summary": "x"} now"}',
        '{"a":' * 100_000,
    ],
    ids=["prose", "cut off", "part", "empty part", "quoted part", "too deep"],
)
def test_no_part_of_a_broken_answer_passes_for_the_answer(text):
    assert json_in(text) is None


def test_an_answer_after_quoted_code_is_found():
    assert json_in('It was `{"a": name}`.\n{"summary": "done"}') == {"summary": "done"}


def test_braces_in_what_follows_the_answer_do_not_hide_it():
    assert json_in('{"summary": "two\nlines"} It now returns {} for none.') == {
        "summary": "two\nlines"
    }


@given(OBJECTS, st.data())
def test_an_event_is_read_whole_or_not_at_all(event, data):
    line = json.dumps(event, ensure_ascii=False).encode()

    assert parse_event(line + b"\r\n") == event
    assert parse_event(line[: data.draw(st.integers(0, len(line) - 1))]) == {}


def test_half_an_emoji_does_not_lose_the_event():
    line = rb'{"text": "\ud83d\ude00 \\ud83d \ud83d' + b' \xff"}'

    assert parse_event(line) == {"text": "😀 \\ud83d \ufffd \ufffd"}


def test_a_strict_schema_requires_every_property_and_lets_optional_ones_be_null():
    null, text = {"type": "null"}, {"type": "string"}
    finding = {"type": "object", "properties": {"level": {"enum": ["a"]}}, "required": ["level"]}
    properties = {
        "findings": {"type": "array", "items": finding, "default": []},
        "default": {"anyOf": [text, null]},
    }

    strict = strict_schema({"type": "object", "properties": properties})

    closed = {"type": "object", "additionalProperties": False}
    level = {"level": {"enum": ["a"], "type": "string"}}
    items = closed | {"properties": level, "required": ["level"]}
    assert strict == closed | {
        "required": ["findings", "default"],
        "properties": {
            "findings": {"anyOf": [{"type": "array", "items": items}, null]},
            "default": {"anyOf": [text, null]},
        },
    }
