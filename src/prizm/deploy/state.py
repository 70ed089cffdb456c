"""What a host remembers of a target. It is kept there, so that every clone sees the same."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from prizm.project.config import DeployTarget

Action = Literal["deploy", "rollback", "restart"]
# `failed`: nothing that was live was touched. `stranded`: it was, and nothing healthy is back.
Outcome = Literal["live", "failed", "rolled_back", "stranded"]
HISTORY_KEPT = 200


class Release(Struct, frozen=True):
    # It names a folder that is later removed.
    id: Annotated[str, Meta(pattern=r"^r\d+-[0-9a-f]+$")]
    commit: str
    subject: str
    # A release is started and stopped with the commands that it was deployed with.
    target: DeployTarget
    port: int | None = None
    # The release that was live when this one was deployed.
    previous: str | None = None
    was_live: bool = False

    def runs_beside(self, other: Release) -> bool:
        """Whether this one can start before `other` stops."""
        return len(self.target.ports) == 2 and other.port not in (None, self.port)


class Entry(Struct, frozen=True):
    """A line of history. It holds no command and no output, so that it can hold no secret."""

    at: float
    action: Action
    release: str
    commit: str
    by: str
    attended: bool
    checks: str
    outcome: Outcome = "failed"
    reason: str = ""


class Attempt(Struct):
    """Written before anything is changed, so that the next command can finish after a crash."""

    release: Release
    entry: Entry
    touched: bool = False


class State(Struct):
    count: int = 0
    live: str | None = None
    releases: dict[str, Release] = {}
    attempt: Attempt | None = None
    history: list[Entry] = []

    @property
    def live_release(self) -> Release | None:
        return self.releases.get(self.live or "")

    @property
    def is_unsettled(self) -> bool:
        """A switch began, and neither ended nor was undone."""
        return bool(self.attempt and self.attempt.touched)

    def free_port(self, target: DeployTarget) -> int | None:
        taken = self.live_release and self.live_release.port
        spare = [port for port in target.ports if port != taken]
        return next(iter(spare or target.ports), None)

    def record(self, entry: Entry) -> None:
        self.history = [*self.history, entry][-HISTORY_KEPT:]
