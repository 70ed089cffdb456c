"""Decides whether a release works, and that it is not another one that answers."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from prizm.deploy.site import Site, StepFailed
from prizm.deploy.state import Release, State
from prizm.errors import Stopped

SHORT_COMMIT = 7
# More than one, so that a release which dies just after it starts does not pass.
PASSES_IN_A_ROW = 2
PAUSE_SECONDS = 0.5

Check = Literal["health", "verify"]
Speaker = Literal["itself", "another", "unknown"]


class Answer(Struct, frozen=True):
    passed: bool
    text: str
    port_is_held: bool
    speaker: Speaker


def speaker_of(answer: str, release: Release, known: Iterable[Release]) -> Speaker:
    """Ids come first, because two releases can have the same commit."""
    if release.id in answer:
        return "itself"
    others = list(known)
    if any(other.id in answer for other in others):
        return "another"
    if release.commit[:SHORT_COMMIT] in answer:
        return "itself"
    return "another" if any(it.commit[:SHORT_COMMIT] in answer for it in others) else "unknown"


class Health:
    def __init__(self, site: Site, state: State, should_stop: Callable[[], bool]) -> None:
        self.site = site
        self.state = state
        self.should_stop = should_stop

    def ask(self, check: Check, release: Release) -> Answer:
        found = self.site.probe(getattr(release.target, check), release)
        speaker = speaker_of(found.text, release, self.state.releases.values())
        return Answer(found.passed, found.text, found.port_is_held, speaker)

    def await_pass(self, check: Check, release: Release, *, must_be_named: bool = False) -> None:
        allowed = ["itself"] if must_be_named else ["itself", "unknown"]
        passes = 0
        for is_late in _rounds(release):
            if self.should_stop():
                raise Stopped
            answer = self.ask(check, release)
            passes = passes + 1 if answer.passed and answer.speaker in allowed else 0
            if passes == PASSES_IN_A_ROW:
                return
            if is_late and not passes:
                break
        fault = f"did not pass within {release.target.health_timeout:g} s"
        if answer.passed and answer.speaker == "another":
            fault = "was answered by another release"
        elif answer.passed:
            fault = "was answered without the release's name, so perhaps by the old one"
        output = f"Last answer: {answer.text.strip()}"
        if log := self.site.log(release).strip():
            output = f"{log}\n{output}"
        raise StepFailed(f"`{check}` {fault}", output)

    def falls_silent(self, release: Release) -> bool:
        """Most ways of stopping a service return before it has gone.

        An interrupt does not end the wait: the way back would take a dying release for a live one.
        """
        for is_late in _rounds(release):
            answer = self.ask("health", release)
            if is_late or not (answer.passed or answer.port_is_held):
                break
        return not answer.passed


def _rounds(release: Release) -> Iterator[bool]:
    deadline = time.monotonic() + release.target.health_timeout
    while True:
        yield time.monotonic() >= deadline
        time.sleep(PAUSE_SECONDS)
