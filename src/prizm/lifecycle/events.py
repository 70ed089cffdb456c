"""Everything that can happen to a task. These are the lines of its journal.

Users keep journals, so a field here may be added with a default but never changed or removed
without a new `FORMAT` and a migration. Paths are relative to the repository.
"""

from typing import Literal

from msgspec import Struct

from prizm.lifecycle.documents import Documents
from prizm.lifecycle.replies import Brief, Reply, Step

FORMAT = 1

Stage = Literal["plan", "implement", "code_review", "test", "retrospective", "commit"]
ReviewStage = Literal["plan", "code"]
Mode = Literal["worktree", "branch", "checkout"]
# Where a task ends: in a commit, or with the user's own change reviewed, or with tests added to it.
Goal = Literal["commit", "review", "tests"]


class Value(Struct, frozen=True, omit_defaults=True):
    pass


class Snapshot(Value, frozen=True):
    """The workspace's content, as git objects."""

    base: str
    tree: str
    # `tree` without `.prizmkit/`. Evidence is bound to this.
    code: str
    empty: bool
    # Folders whose content no commit can hold: nested repositories and edited submodules.
    strays: list[str] = []


class Policy(Value, frozen=True):
    max_turns: int = 40
    max_cost_usd: float | None = None
    approve: list[str] = []
    max_attempts: int = 3


class Authority(Value, frozen=True):
    """Who allowed the commit, and how."""

    mode: Literal["flag", "list", "terminal", "approve", "conversation"]
    owner: str


class Hold(Value, frozen=True):
    """Something that only a person can allow. An approval covers one kind for one subject."""

    kind: str
    reason: str
    subject: str = ""


class Repair(Value, frozen=True):
    cause: Literal["checks", "gate", "conflict"]
    detail: str
    paths: list[str] = []


class CheckRun(Value, frozen=True):
    name: str
    command: str
    outcome: Literal["passed", "failed", "timeout", "no_tests", "unstartable"]
    cwd: str = "."
    exit_code: int | None = None
    seconds: float = 0.0
    # Such as "12 passed, 1 skipped", where the runner tells.
    counts: str = ""
    output: str = ""
    cached: bool = False
    flaky: list[str] = []
    # How a run that passed ended, for people only. `output` is kept for one that did not pass.
    last_lines: str = ""


class Event(Value, frozen=True, kw_only=True, tag=True, tag_field="event"):
    seq: int = 0
    at: float = 0.0


class Created(Event, frozen=True):
    format: int
    uid: str
    brief: Brief
    quick: bool
    mode: Mode
    base_branch: str
    branch: str
    artifact_dir: str
    model: str | None = None
    # The list that the task came from.
    source: str | None = None
    goal: Goal = "commit"
    # In checkout mode: the edits that were there at the start are part of the change.
    adopts_edits: bool = False


class Started(Event, frozen=True):
    """A run took the task up, for the first time or again."""

    agent: str
    account: str
    policy: Policy
    authority: Authority | None = None


class Moved(Event, frozen=True):
    """Another machine takes the task's turns from here on. Conversations stay behind."""

    # A cluster's worker, or None for the machine that keeps the journal.
    worker: str | None
    agent: str
    account: str


class Withheld(Event, frozen=True):
    """What must not leave this machine was taken out of the work."""

    snapshot: Snapshot
    paths: list[str]
    repair: Repair | None = None


class Prepared(Event, frozen=True):
    snapshot: Snapshot


class Observed(Event, frozen=True):
    """The workspace was read outside a turn, so any difference is a person's edit."""

    snapshot: Snapshot
    documents: Documents | None = None


class Rebased(Event, frozen=True):
    snapshot: Snapshot
    conflict: Repair | None = None


class Reformatted(Event, frozen=True):
    """The user's commit hook rewrote files."""

    snapshot: Snapshot
    paths: list[str]


class Synced(Event, frozen=True):
    """The workspace's files now are the task's snapshot."""


class TurnStarted(Event, frozen=True):
    number: int
    step: Step
    prompt_bytes: int = 0
    # For a reviewer: the unchanged files that its input showed.
    shown: list[str] = []
    # It was handed to a conversation, and no process of Prizm's runs it.
    external: bool = False


class TurnFinished(Event, frozen=True):
    reply: Reply
    snapshot: Snapshot
    # Only if they differ from the task's.
    documents: Documents | None = None
    # Why the answer is invalid. Stored, so that a later release replays the same decision.
    problem: str | None = None
    put_back: list[str] = []
    docs_updated: bool = False


class GateOpened(Event, frozen=True):
    evidence: list[str]


class Downgraded(Event, frozen=True):
    reason: str


class Screened(Event, frozen=True):
    """The cheap gates ran."""

    refusal: Repair | None = None
    holds: list[Hold] = []


class BaseChecked(Event, frozen=True):
    tree: str
    runs: list[CheckRun]


class Checked(Event, frozen=True):
    # What would land, without `.prizmkit/`.
    tree: str
    runs: list[CheckRun]
    # `base_failed`: only tests that fail on the base too. `blocked`: the checks could not run.
    outcome: Literal["passed", "no_tests", "failed", "refused", "base_failed", "blocked"]
    detail: str = ""
    paths: list[str] = []
    holds: list[Hold] = []
    # Declared test changes without which the checks fail.
    needed_test_changes: list[str] = []
    # What each gate found, for the report.
    gates: list[str] = []


class BaseMoved(Event, frozen=True):
    """What would land is no longer the tree that was checked."""


class Committed(Event, frozen=True):
    """The commit exists. The base has not moved to it yet."""

    commit: str
    code: str
    files: list[str]
    message: str


class Landed(Event, frozen=True):
    uncommitted: list[str] = []


class CleanedUp(Event, frozen=True):
    pass


class Halted(Event, frozen=True):
    status: Literal["blocked", "failed", "interrupted", "skipped"]
    stage: Stage
    result: str | None
    cause: str
    remedy: str
    holds: list[Hold] = []


class Answered(Event, frozen=True):
    text: str


class Approved(Event, frozen=True):
    holds: list[Hold]
    by: Authority


class Noted(Event, frozen=True):
    """Something the user should know that changes no decision."""

    text: str


AnyEvent = (
    Created
    | Started
    | Moved
    | Withheld
    | Prepared
    | Observed
    | Rebased
    | Reformatted
    | Synced
    | TurnStarted
    | TurnFinished
    | GateOpened
    | Downgraded
    | Screened
    | BaseChecked
    | Checked
    | BaseMoved
    | Committed
    | Landed
    | CleanedUp
    | Halted
    | Answered
    | Approved
    | Noted
)
