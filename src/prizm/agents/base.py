"""What an adapter is. It knows one CLI's flags and output, and nothing of the lifecycle."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.lifecycle.replies import Brief, Failure, Reply, Role, Step, Usage
from prizm.processes.jobs import Finished
from prizm.project.config import AgentConfig

# Turns that belong to no task.
ErrandStep = Literal["backlog", "docs"]


class Request(Struct, frozen=True, kw_only=True):
    step: Step | ErrandStep
    role: Role
    session: str | None
    model: str | None
    task: Brief
    prompt: str
    schema: dict[str, Any]
    input: dict[str, Any]


class Turn(Struct, frozen=True, kw_only=True):
    """A request, and where it runs."""

    request: Request
    # The workspace for a worker. For a reviewer an empty folder, the same on every resume.
    cwd: Path
    # The turn's own folder, for its transcript and for any file that an adapter must pass.
    folder: Path
    env: Mapping[str, str]
    # What this session used in earlier turns, for CLIs that report running totals.
    used_before: Usage = Usage()
    should_stop: Callable[[], bool] = lambda: False


class Launch(Struct, frozen=True, kw_only=True):
    argv: list[str]
    env: Mapping[str, str]
    stdin: bytes


class Account(Struct, frozen=True):
    """Who pays, in words for the user."""

    description: str
    # Set when it is certain that no turn can run: how to log in.
    remedy: str | None = None


class Proof(Struct, frozen=True):
    """One capability that a reviewer must have, and what was observed of it."""

    capability: str
    holds: bool
    evidence: str


class TryLater(PrizmError):
    """The proof was cut short by something that says nothing about the reviewer."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(f"the reviewer's proof must wait: {failure.message}", remedy="try again.")
        self.failure = failure


class Agent(ABC):
    name: ClassVar[str]
    # The usual name of the CLI on the PATH.
    program: ClassVar[str]
    default_idle_timeout: ClassVar[float | None] = 900
    reports_cost: ClassVar[bool] = True
    # See `Job.tool_events`.
    tool_events: ClassVar[tuple[bytes, bytes] | None] = None

    def __init__(self, config: AgentConfig, checkout: Path, cache: Path) -> None:
        self.config = config
        self.checkout = checkout
        # A folder outside any repository that lasts from run to run.
        self.cache = cache
        words = config.command or [self.program]
        self.command = [self._anchored(position, word) for position, word in enumerate(words)]

    def _anchored(self, position: int, word: str) -> str:
        """Files are the checkout's: a reviewer's folder is empty, and a worker's can be edited."""
        found_on_path = position == 0 and "/" not in word
        is_file = not found_on_path and os.path.isfile(self.checkout / word)
        return str(self.checkout / word) if is_file else word

    @abstractmethod
    def launch(self, turn: Turn) -> Launch: ...

    @abstractmethod
    def reply(self, turn: Turn, output: Finished) -> Reply:
        """Read a turn's output, which may be cut short. Errors come from events, never prose."""

    @abstractmethod
    def account(self, env: Mapping[str, str]) -> Account: ...

    @abstractmethod
    def prove_reviewer(self, turn: Turn) -> list[Proof]:
        """Observe what a reviewer launched like `turn` is offered, without creating one."""

    def has_sandbox(self, env: Mapping[str, str]) -> bool:
        """Whether Prizm can confine a worker's commands on this machine."""
        return False

    def activity(self, line: bytes) -> str | None:
        """What the agent is doing, if this line of its output tells. It may be only part of one."""
        return None
