"""Whose a failure or a flaky test is: the change's, or the base's."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from prizm.gates.integrity.losses import own_name
from prizm.gates.results import Result
from prizm.gates.runners import TestCase
from prizm.gates.trial import Finding, Trial
from prizm.repo import trees
from prizm.repo.git import ask_git
from prizm.text import listed

# A new test that failed beside another suite may be sound. It gets this many more runs alone.
EXTRA_RUNS = 3
ERROR_LINE = r"(?mi)^.*(?:error\b|cannot find|\.go:\d+:\d+:).*$"


def inherited_failures(trial: Trial, result: Result) -> list[str]:
    """The failed tests that fail on the base too."""
    base = trial.nearest_base(result.check) if result.failed else None
    if not result.failed or (base and not base.red and _has_new_test(result, base)):
        return []
    base = known = trial.checks.known(trial.onto, result.check)
    if base is None or not base.red:
        base = trial.run_afresh(trial.onto, result.check, only=result)
    # A file that does not load has the same name whatever is wrong with it.
    same_errors = _errors(result) <= _errors(base)
    both = set(base.failed if base.red else ())
    if same_errors:
        return [name for name in result.failed if name in both]
    # Outside the checkout, a test of the base can fail just for lack of an ignored file.
    by_name = trial.task.created.mode != "branch" or base is known
    tests = result.tests.tests
    return [name for name in result.failed if name in both and by_name and tests[name].name]


def names_every_failure(result: Result) -> bool:
    named = sum(test.outcome == "failed" for test in result.tests.tests.values())
    return result.run.outcome == "failed" and bool(result.failed) and named >= result.tests.failed


def _has_new_test(result: Result, base: Result) -> bool:
    return base.tests.complete and any(name not in base.tests.tests for name in result.failed)


def _errors(result: Result) -> set[str]:
    return {re.sub(r"/\S+|[\d.]+", "", line) for line in re.findall(ERROR_LINE, result.run.output)}


def flaky_findings(trial: Trial, results: list[Result]) -> Iterator[Finding]:
    for result in (result for result in results if result.flaky):
        added = _added(trial, result)
        if added and (not result.crowded or _fails_again(trial, result, added)):
            note = f"The change adds flaky tests, which both failed and passed: {listed(added)}."
            files = {result.tests.tests[name].file for name in added if name in result.tests.tests}
            advice = "Make them independent of timing, order, chance and other processes."
            yield Finding(note, advice, sorted(filter(None, files)))
        elif result.crowded:
            yield Finding(f"Failed beside another suite, and passed alone: {listed(result.flaky)}.")
        else:
            yield Finding(f"Flaky, and passed when run again: {listed(result.flaky)}.")


def _added(trial: Trial, result: Result) -> list[str]:
    if result.flaky == [result.check.name]:
        return []
    base, now = trial.base(result.check).tests, result.tests.tests
    moved = {own_name(name, test) for name, test in base.tests.items() if name not in now}
    changes = trees.changes(trial.repo, trial.onto, trial.tree)
    new_files = {change.path for change in changes if change.old is None}

    def is_new(name: str) -> bool:
        if name in now and (base.complete or not base.runners):
            return name not in base.tests and own_name(name, now[name]) not in moved
        # A file that did not load, or a runner that names only its failures.
        word = own_name(name, TestCase("failed"))
        search = ("grep", "--quiet", "--fixed-strings", "--word-regexp", "-e", word, trial.onto)
        return name in new_files or (
            word.isidentifier() and ask_git(trial.repo.checkout, *search) is None
        )

    return list(filter(is_new, result.flaky))


def _fails_again(trial: Trial, result: Result, added: list[str]) -> bool:
    named = result.tests.tests
    suspects = {name: replace(named[name], outcome="failed") for name in added if name in named}
    only = replace(result, tests=replace(result.tests, tests=suspects))
    runs = (trial.run_afresh(trial.tree, result.check, only) for _ in range(EXTRA_RUNS))
    return any(set(run.failed) & set(added) for run in runs)
