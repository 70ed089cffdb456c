import pytest

from prizm.agents.provider_errors import provider_failure


@pytest.mark.parametrize(
    ("status", "message", "kind", "retry_after"),
    [
        (429, "Check your plan and billing details.", "auth", None),
        (429, "Check your plan and billing details. Please retry in 34.5s.", "rate_limit", 34.5),
        (429, "Your quota will reset after 2h3m4s.", "rate_limit", 7384),
        (429, "Request too large for this minute. Try again in 250ms.", "rate_limit", 0.25),
        (None, "Usage limit reached. Try again in ~45 min.", "rate_limit", 2700),
        (400, "Your credit balance is too low.", "auth", None),
        (403, "Forbidden", "auth", None),
        (413, "Too large", "session_lost", None),
        (500, "The rate limit service is down.", "failed", None),
    ],
)
def test_a_providers_error_is_sorted(status, message, kind, retry_after):
    failure = provider_failure(status, message, resumed=True)

    assert (failure.kind, failure.retry_after) == (kind, retry_after)
