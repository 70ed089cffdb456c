"""Finds the tests that ran on the base and no longer do. One that only moved is not lost."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import product, takewhile

from msgspec import Struct

from prizm.gates.results import Result
from prizm.gates.runners import TestCase
from prizm.text import counted

DEFINITION = r"""(?:\b(?:def|fn|func)\s+{0}\b|["'`]{0}["'`]\s*,)(.*)"""
# Short tests all look alike.
FEWEST_WORDS = 20
LEAST_LIKENESS = 0.7
MOST_COMPARISONS = 5000


class Loss(Struct, frozen=True):
    what: str
    file: str | None = None
    test: str = ""


class Sources:
    """Looks tests up in one tree. `hints` are tried where the runner names no file."""

    def __init__(self, read: Callable[[str], str | None], hints: list[str], cwd: str) -> None:
        self.read, self.hints, self.cwd = read, hints, cwd

    def file(self, test_id: str, test: TestCase) -> str | None:
        if test.file:
            return posixpath.normpath(posixpath.join(self.cwd, test.file))
        return next((path for path in self.hints if self._bodies(test_id, test, path)), None)

    def bodies(self, test_id: str, test: TestCase) -> set[str]:
        """The definitions by this name, without the name. Empty if the name is generated."""
        file = self.file(test_id, test)
        return self._bodies(test_id, test, file) if file else set()

    def _bodies(self, test_id: str, test: TestCase, path: str) -> set[str]:
        text, bodies = self.read(path) or "", set()
        for found in re.finditer(DEFINITION.format(re.escape(own_name(test_id, test))), text):
            first_line = text[text.rfind("\n", 0, found.start()) + 1 : found.end()]
            depth = len(first_line) - len(first_line.lstrip())
            inside = re.compile(rf"\s{{{depth + 1}}}|\s*$|\s{{{depth}}}\)").match
            lines = takewhile(inside, text[found.end() :].splitlines())
            bodies.add(re.sub(r"""[\s"';,]""", "", found[1] + "".join(lines)))
        return bodies


def own_name(test_id: str, test: TestCase) -> str:
    """Without its module, class or suite, and without its parameters or subtest."""
    name = test.name or test_id
    if plain := re.fullmatch(r"(?s)(?:[\w-]+(?:\.|::))*(\w+)([\[/].*)?", name):
        return plain[1]
    return name.rpartition(" > ")[2]


def find_losses(before: Result, after: Result, old: Sources, new: Sources) -> list[Loss]:
    if not before.tests.complete or (after.tests.runners and not after.tests.complete):
        fewer = before.tests.ran - after.tests.ran
        return [Loss(f"{counted(fewer, 'test')} fewer ran than on the base")] if fewer > 0 else []
    ran, runs = _decided(before), _decided(after)
    gone = {test_id: test for test_id, test in ran.items() if test_id not in runs}
    fresh = {test_id: test for test_id, test in runs.items() if test_id not in ran}
    skipped = {test_id: gone.pop(test_id) for test_id in gone.keys() & after.tests.tests.keys()}

    def by_name(sources: Sources, test_id: str, test: TestCase) -> set[str]:
        return {own_name(test_id, test)}

    def by_body(sources: Sources, test_id: str, test: TestCase) -> set[str]:
        return sources.bodies(test_id, test) or {f"generated in {test.file}"}

    for keys in (by_name, by_body):
        heirs = defaultdict(list)
        for test_id, test in fresh.items() if gone else ():
            for key in keys(new, test_id, test):
                heirs[key].append(test_id)
        for test_id, test in list(gone.items()) if fresh else ():
            unclaimed = (it for key in keys(old, test_id, test) for it in heirs[key] if it in fresh)
            if heir := next(unclaimed, None):
                del gone[test_id], fresh[heir]
    if len(gone) * len(fresh) <= MOST_COMPARISONS:
        _drop_reworked(gone, fresh, old, new)
    return [
        Loss(f"{test_id} {fate}", old.file(test_id, test), test_id)
        for fate, tests in (("is now skipped", skipped), ("no longer runs", gone))
        for test_id, test in sorted(tests.items())
    ]


def _drop_reworked(
    gone: dict[str, TestCase], fresh: dict[str, TestCase], old: Sources, new: Sources
) -> None:
    """A test that is renamed and edited is no more lost than one that is only edited."""

    def worded(sources: Sources, test_id: str, test: TestCase) -> list[list[str]]:
        bodies = (re.findall(r"\w+", body) for body in sources.bodies(test_id, test))
        return [words for words in bodies if len(words) >= FEWEST_WORDS]

    heirs = {
        name: (new.file(name, test), worded(new, name, test))
        for name, test in (fresh.items() if gone else ())
    }
    for test_id, test in list(gone.items()):
        file, bodies = old.file(test_id, test), worded(old, test_id, test)
        likenesses = (
            (SequenceMatcher(None, body, other).ratio(), name)
            for name, (place, others) in heirs.items()
            if place == file
            for body, other in product(bodies, others)
        )
        likeness, heir = max(likenesses, default=(0.0, ""))
        if likeness >= LEAST_LIKENESS:
            del gone[test_id], heirs[heir]


def _decided(result: Result) -> dict[str, TestCase]:
    """A file that failed to load is no test."""
    return {
        test_id: test
        for test_id, test in result.tests.tests.items()
        if test.outcome == "passed" or (test.outcome == "failed" and test.name)
    }
