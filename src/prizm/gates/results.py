"""What a check showed, and what two runs of it on one tree add up to."""

from msgspec import Struct
from msgspec.structs import replace

from prizm.gates.runners import TestResults
from prizm.lifecycle.events import CheckRun

# The journal names this many. A suite that lost its database may have thousands.
MOST_FLAKY_RECORDED = 20


class Check(Struct, frozen=True):
    name: str
    command: str
    cwd: str = "."


def is_red(run: CheckRun) -> bool:
    return run.outcome not in ("passed", "no_tests")


class Result(Struct, frozen=True):
    check: Check
    run: CheckRun
    # Empty where no known runner spoke.
    tests: TestResults = TestResults()
    # Tests that both failed and passed on this tree.
    flaky: list[str] = []
    # Another suite was running when it first failed.
    crowded: bool = False
    # Only some of the tests were run.
    narrowed: bool = False

    @property
    def red(self) -> bool:
        return is_red(self.run)

    @property
    def failed(self) -> list[str]:
        flaky = set(self.flaky)
        named = self.tests.tests.items()
        return [name for name, test in named if test.outcome == "failed" and name not in flaky]

    def clears(self, test_id: str) -> bool:
        """Whether this run shows that the test can pass."""
        if test := self.tests.tests.get(test_id):
            return test.outcome == "passed"
        return not self.tests.complete and (not self.red or self.tests.failures_stand_alone)

    def with_flaky(self, flaky: list[str], *, crowded: bool) -> Result:
        run = replace(self.run, flaky=flaky[:MOST_FLAKY_RECORDED])
        return replace(self, run=run, flaky=flaky, crowded=crowded)


def weigh(first: Result, again: Result) -> Result:
    """`first` is red. The check has passed if nothing that failed in either run failed in both."""
    flaky = [*filter(again.clears, first.failed), *filter(first.clears, again.failed)]
    if again.run.outcome == "passed" and len(flaky) == len(first.failed):
        return again.with_flaky(flaky or [first.check.name], crowded=first.crowded)
    if again.run.outcome == "passed" and not first.tests.failures_stand_alone:
        # A crash or a file that did not load has no namesake in a run that went well.
        return again.with_flaky(first.failed, crowded=first.crowded)
    both_named = all(it.failed and it.tests.failures_stand_alone for it in (first, again))
    if both_named and not again.narrowed and len(flaky) == len(first.failed + again.failed):
        passed = replace(again.run, outcome="passed", exit_code=None, output="")
        return replace(again, run=passed).with_flaky(flaky, crowded=first.crowded)
    # What another suite may have caused is no use to a repair.
    telling = again if first.crowded and again.red and not again.narrowed else first
    return telling.with_flaky(flaky, crowded=first.crowded)
