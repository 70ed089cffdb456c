import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.backlog.graph import dependents, remaining_path, validate
from prizm.backlog.lists import ListedTask
from prizm.errors import PrizmError

NAMES = st.sampled_from("ABCDEFG")
EDGES = st.lists(st.tuples(NAMES, NAMES), max_size=12, unique=True)


def task(name, *dependencies, **fields):
    return ListedTask(id=name, title=name, dependencies=dependencies, **fields)


def tasks_with(edges):
    return [task(name, *(b for a, b in edges if a == name)) for name in "ABCDEFG"]


def closure(edges):
    reach = set(edges)
    for _ in range(3):
        reach |= {(a, d) for a, b in reach for c, d in reach if b == c}
    return reach


def faults(tasks):
    try:
        validate(tasks)
    except PrizmError as error:
        return error.cause.splitlines()[1:]
    return []


def test_every_fault_is_named_at_once():
    tasks = [task("A", "B"), task("B", "A"), task("C", "C"), task("D", "A", "X"), task("D")]
    assert faults(tasks) == [
        "- D is the id of 2 tasks",
        "- D depends on X, which is not listed",
        "- a cycle: A needs B needs A",
        "- a cycle: C needs C",
    ]


def test_a_chain_of_ten_thousand():
    chain = [task("0"), *(task(str(n), str(n - 1)) for n in range(1, 10_000))]
    validate(chain[::-1])
    assert remaining_path(chain)["0"] == 10_000 * chain[0].size
    assert len(dependents(chain, "0")) == 9_999
    with pytest.raises(PrizmError, match=r"0 needs 9999 .*\(9985 more\).* 1 needs 0"):
        validate([task("0", "9999"), *chain[1:]])


@given(EDGES)
def test_exactly_the_tasks_on_cycles_are_named_and_each_loop_is_real(edges):
    lines = faults(tasks_with(edges))
    assert set(re.findall("[A-G]", "".join(lines))) == {a for a, b in closure(edges) if a == b}
    for line in lines:
        assert set(pairwise(re.findall("[A-G]", line.split(",")[0]))) <= set(edges)


@given(EDGES, NAMES)
def test_dependents_are_all_that_lead_to_the_task(edges, name):
    expected = {a for a, b in closure(edges) if b == name != a}
    assert dependents(tasks_with(edges), name) == expected


@given(EDGES, st.sets(NAMES), st.permutations(range(1, 8)))
def test_the_remaining_path_is_the_longest_chain_of_unfinished_work(edges, done, sizes):
    size = dict(zip("ABCDEFG", sizes, strict=True))
    edges = [(a, b) for a, b in edges if size[a] > size[b]]
    tasks = tasks_with(edges)
    for each in tasks:
        each.size, each.status = size[each.id], "completed" if each.id in done else "pending"

    def longest(name):
        after = (longest(a) for a, b in edges if b == name)
        return 0 if name in done else size[name] + max(after, default=0)

    assert remaining_path(tasks) == {name: longest(name) for name in size}
