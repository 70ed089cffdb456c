"""What comes back from one turn of any agent."""

from typing import Any, Literal

from msgspec import Struct

Kind = Literal["feature", "bugfix", "refactor"]
Role = Literal["worker", "reviewer"]
Step = Literal[
    "capabilities",
    "plan",
    "plan_review",
    "implement",
    "code_review",
    "independent_review",
    "adjudicate",
    "repair",
    "retrospective",
]
DEFAULT_LIMIT_WAIT_SECONDS = 60.0


class Brief(Struct, frozen=True):
    """The task as the user gave it."""

    id: str
    kind: Kind
    title: str
    description: str


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost_usd + other.cost_usd,
        )

    def since(self, earlier: Usage) -> Usage:
        """For agents that report running totals."""
        return Usage(
            max(0, self.input_tokens - earlier.input_tokens),
            max(0, self.output_tokens - earlier.output_tokens),
            max(0.0, self.cost_usd - earlier.cost_usd),
        )


class Failure(Struct, frozen=True, omit_defaults=True):
    # `interrupted` is Prizm's own: the turn was stopped through no fault of the agent.
    kind: Literal["rate_limit", "auth", "session_lost", "failed", "interrupted"]
    message: str = ""
    retry_after: float | None = None

    @property
    def wait_seconds(self) -> float:
        return DEFAULT_LIMIT_WAIT_SECONDS if self.retry_after is None else self.retry_after


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Session, model and usage are given whenever they are known, also beside an error."""

    session: str | None = None
    model: str | None = None
    # For a reviewer: every tool that it was offered or used. None means that this is unknown.
    tools: list[str] | None = None
    # Not yet validated. None if the agent ended without one.
    answer: Any = None
    usage: Usage = Usage()
    error: Failure | None = None
    # Tool calls that the agent's permission rules refused.
    denials: list[str] = []
