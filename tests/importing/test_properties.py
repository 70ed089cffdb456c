import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prizm.errors import PrizmError
from support.backlog_formats import FORMATS, save

TITLES = st.sampled_from(
    ["Add cart", "no", "null", "1e3", "Fix: a #1 'b' \"c\"", "添加 é", "a [x] b", "<b>", "\\d {}"]
)
TASKS = st.lists(st.tuples(TITLES, st.booleans()), min_size=1, max_size=6)
KEYS_AND_WORDS = re.compile(r'"\w+":|(?m:^[ -]*\w+:)|"(?:done|pending|closed|open|blocks)"|^- \[x')


def saved_on_windows(text):
    shouted = KEYS_AND_WORDS.sub(lambda found: found[0].upper(), text)
    return "\ufeff" + f"\n{shouted}\n\n".replace("\n", " \r\n")


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=15)
@given(tasks=TASKS, saved=st.sampled_from([str, saved_on_windows]))
def test_every_task_arrives_once_and_in_order_however_it_is_saved(new_importer, name, tasks, saved):
    imports, files = new_importer(), FORMATS[name](tasks)
    save(imports.root, {path: saved(text) for path, text in files.items()})

    imports(".")

    assert imports.source.format == name
    listed = imports.listed.tasks
    assert [(task.title, task.status == "completed") for task in listed] == tasks
    for before, task in pairwise(listed):
        if before.status == task.status == "pending":
            assert task.dependencies == (before.id,)
    content = imports.list.read_bytes()
    save(imports.root, files)
    assert imports(".") == []
    assert imports.list.read_bytes() == content


STARTS = st.sampled_from(["- [ ] ", "* [x] ", "1. [ ] ", "- [~] ", "-[ ]", "- [ ]* ", "- "])
LINES = st.tuples(
    st.sampled_from(["", "", "  ", "\t", "      ", "> "]),
    STARTS,
    st.sampled_from(["", "T001 ", "T002 [P] ", "1. ", "1.1 ", "2 "]),
) | st.sampled_from(["", "## Phase 1", "### T003: Work", "```", "<!--", "-->", "Prose", "---"])


@settings(max_examples=300)
@given(st.lists(LINES, max_size=10))
def test_each_list_item_of_any_markdown_is_listed_or_named(new_importer, lines):
    imports = new_importer()
    text = "\n".join(
        line if isinstance(line, str) else f"{''.join(line)}word{number}."
        for number, line in enumerate(lines, 1)
    )
    try:
        imports("a.md", text)
    except PrizmError as error:
        assert "Found no tasks" in str(error)
        return
    content = imports.list.read_text() if imports.list.exists() else ""
    for number, line in enumerate(lines, 1):
        if isinstance(line, tuple) and "[" in line[1]:
            assert f"word{number}." in content or re.search(rf"a.md:{number}\b", imports.notes)


NAMES = """id title status priority dependencies subtasks tasks number state url body parent labels
blockedBy parallel_group completed type depends_on_id issue_type acceptance"""
KEYS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.sampled_from(
        [None, True, 1, 2, 1.5, "", "1", "1.1", "done", "epic", "parent-child", "\ud800"]
    ),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
ENTRIES = st.lists(st.dictionaries(KEYS, VALUES, max_size=3), min_size=1, max_size=3)


@settings(max_examples=200)
@given(ENTRIES, st.sampled_from([None, "tasks", "userStories"]))
def test_any_data_is_imported_whole_or_refused(new_importer, entries, key):
    imports = new_importer()
    entries = [
        {"id": n, "title": f"T{n}", "area": "a", **entry} for n, entry in enumerate(entries, 1)
    ]
    try:
        added = imports("a.json", {key: entries} if key else entries)
    except PrizmError:
        assert not imports.list.exists()
        return
    assert len(added) == len(entries)
    assert imports("a.json") == []
