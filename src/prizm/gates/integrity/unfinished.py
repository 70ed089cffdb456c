"""Finds the change's own tests that were put out of the way instead of being made to pass."""

import re
from collections.abc import Iterable

from prizm.gates.integrity.losses import Loss, Sources, find_losses
from prizm.gates.results import Result

# A skip with a condition, such as the platform, has a reason of its own and is not among these.
SWITCHED_OFF = (
    r"@(?:\w+\.)*(?:skip|expectedFailure)\b|\bmark\.skip\b|"
    r"\bmark\.xfail(?![\w(])|\bmark\.xfail\(\s*(?:\)|(?:reason|strict|raises)=)"
    r"|\b(?:it|test|describe|suite)\.(?:skip|todo)\b|\bx(?:it|test|describe)\("
    r"|\{\s*(?:skip|todo):\s*(?:true|['\"`])|#\[ignore\b"
    r"|(?:\bdef test.*:|\*testing\.T\) \{)\s*(?:self\.skipTest|pytest\.(?:skip|xfail)|t\.Skipf?)\("
)


def switched_off(paths: Iterable[str], old: Sources, new: Sources) -> list[str]:
    """The files that gain such a mark, unless it only moved there."""

    def marks(sources: Sources, path: str) -> int:
        return len(re.findall(SWITCHED_OFF, sources.read(path) or ""))

    gains = {path: marks(new, path) - marks(old, path) for path in paths}
    return [path for path, gain in gains.items() if gain > 0] if sum(gains.values()) > 0 else []


def abandoned(red: Result, green: Result, old: Sources, new: Sources) -> list[Loss]:
    """The tests that failed and now do not run. One that another replaced was only corrected."""
    now = green.tests.tests
    refilled = {
        test.file
        for test_id, test in now.items()
        if test_id not in red.tests.tests and test.outcome == "passed"
    }
    failed = set(red.failed)
    return [
        loss
        for loss in find_losses(red, green, old, new)
        if loss.test in failed
        and (loss.test in now or red.tests.tests[loss.test].file not in refilled)
    ]
