"""Sorts the errors of CLIs that pass on the words of whichever provider the user has."""

import re

from prizm.agents.events import api_failure
from prizm.lifecycle.replies import Failure
from prizm.text import one_line

_OVERFLOW = re.compile(
    r"prompt is too long|request.too.large|context.(window|length|overflow)"
    r"|exceeds the maximum number of tokens|maximum prompt length",
    re.IGNORECASE,
)
# Some providers send these with status 400 or 429, but no wait would help.
_NO_ACCESS = re.compile(
    r"credit balance|insufficient.(quota|balance|credit|funds)|check your plan and billing"
    r"|api key not valid|api_key_invalid|no api key|authentication (required|failed)"
    r"|invalid_grant|refresh failed",
    re.IGNORECASE,
)
_LIMIT = re.compile(r"(rate|usage).limit|too many requests|resource.exhausted", re.IGNORECASE)
_WAIT = re.compile(r"(?:retry|try again|resets?) (?:in|after) ~?((?:[\d.]+ ?[a-z]+,? ?)+)", re.I)
_SECONDS = {"ms": 0.001, "d": 86400, "h": 3600, "m": 60, "s": 1}


def provider_failure(
    status: int | None, message: str, *, resumed: bool, retry_after: float | None = None
) -> Failure:
    """`message` must be from an error event, never from the model."""
    message = one_line(message)
    wait = retry_after or _wait_named_in(message)
    if _NO_ACCESS.search(message) and wait is None:
        return Failure("auth", message)
    if status == 429 or (status is None and _LIMIT.search(message)):
        return Failure("rate_limit", message, wait)
    if status == 413 or _OVERFLOW.search(message):
        return overflow(message, resumed=resumed)
    return api_failure(status, message)


def overflow(detail: str, *, resumed: bool) -> Failure:
    """A new conversation has more room than a resumed one."""
    message = one_line(f"the prompt does not fit the model's context window: {detail}")
    return Failure("session_lost" if resumed else "failed", message)


def _wait_named_in(message: str) -> float | None:
    named = _WAIT.search(message)
    parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[dhms])", named[1].lower()) if named else []
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) or None
