"""A task's state: what its events add up to."""

from msgspec import Struct, field

from prizm.lifecycle.answers import Implemented
from prizm.lifecycle.documents import Documents
from prizm.lifecycle.events import (
    Authority,
    BaseChecked,
    Checked,
    Committed,
    Created,
    Goal,
    Halted,
    Hold,
    Landed,
    Policy,
    Repair,
    ReviewStage,
    Screened,
    Snapshot,
    Stage,
    TurnStarted,
)
from prizm.lifecycle.replies import Step, Usage
from prizm.lifecycle.review import Review

STAGES: tuple[Stage, ...] = ("plan", "implement", "code_review", "test", "retrospective", "commit")
LEFT_OUT: dict[Goal, tuple[Stage, ...]] = {
    "commit": (),
    "review": ("plan", "implement", "test", "retrospective", "commit"),
    "tests": ("plan", "retrospective", "commit"),
}
# Stands for the agent, and for its session, while a conversation is the worker.
CONVERSATION = "conversation"


class Note(Struct, frozen=True):
    """What a person told the agent, and what had stopped the task."""

    about: str
    text: str


class Conversation(Struct):
    """The worker's conversation, and what need not be said in it again."""

    session: str | None = None
    briefed: bool = False
    steps_explained: set[Step] = set()
    notes_told: int = 0
    # The step that it was asked for and has yet to answer validly.
    owes: Step | None = None


class Task(Struct):
    created: Created
    seq: int = 1
    updated_at: float = 0.0

    agent: str = ""
    # The machine of a cluster that last had the task.
    worker: str | None = None
    policy: Policy = Policy()
    authority: Authority | None = None
    halt: Halted | None = None
    # A person has answered or approved since the halt.
    attended: bool = False

    snapshot: Snapshot | None = None
    # False while the workspace's files lag behind the snapshot, or may hold a person's edits.
    synced: bool = True
    observed: bool = False
    # Names the change. An edit gives a new name; a clean rebase or a hook's formatting does not.
    change: str = ""
    documents: Documents = Documents()
    # The digest of `documents`, once they were first complete.
    plan: str = ""

    # Each stage's evidence names the content that it holds for.
    reviews: dict[ReviewStage, Review] = {}
    implemented_plan: str | None = None
    screened: Screened | None = None
    tested_change: str | None = None
    remembered_change: str | None = None
    committed: Committed | None = None
    landed: Landed | None = None
    cleaned_up: bool = False

    implementation: Implemented | None = None
    test_changes: dict[str, str] = {}
    base_check: BaseChecked | None = None
    checks: list[Checked] = []
    # This run's checks, if they ended in a way that no repair turn can help.
    hopeless_checks: Checked | None = None
    repair: Repair | None = None
    last_repair: Repair | None = None
    repairs: int = 0
    reformats: int = 0
    reformatted: list[str] = []
    docs_updated: bool = False
    question: str | None = None
    notes: list[Note] = []
    approvals: dict[tuple[str, str], Authority] = {}

    conversation: Conversation = field(default_factory=Conversation)
    model: str | None = None
    open_turn: TurnStarted | None = None
    launches: int = 0
    turns: int = 0
    # A person's approval past a limit starts the allowance again from here.
    turns_excused: int = 0
    cost_excused: float = 0.0
    failed_attempts: int = 0
    last_problem: str = ""
    # The last attempt failed in the agent's program, not in what it answered.
    agent_is_failing: bool = False
    limited_until: float | None = None
    usage: Usage = Usage()
    usage_by_session: dict[str, Usage] = {}

    @property
    def id(self) -> str:
        return self.created.brief.id

    def subject(self, stage: ReviewStage) -> str:
        return self.plan if stage == "plan" else f"{self.change} for {self.plan}"

    def review(self, stage: ReviewStage) -> Review:
        """The execution for the current content: a blank one if the last has gone stale."""
        subject, last = self.subject(stage), self.reviews.get(stage)
        if last and last.subject == subject:
            return last
        return Review(stage, subject, independent=not self.created.quick, judged=subject)

    @property
    def review_stage(self) -> ReviewStage:
        return "plan" if self.stage == "plan" else "code"

    @property
    def plan_hold(self) -> Hold | None:
        hold = Hold("plan", "the plan waits for approval", self.plan)
        asked = "plan" in self.policy.approve and self.implemented_plan is None
        return hold if asked and not self.is_approved(hold) else None

    def is_approved(self, hold: Hold) -> bool:
        return (hold.kind, hold.subject) in self.approvals

    @property
    def awaits_conversation(self) -> bool:
        return self.open_turn is not None and self.open_turn.external and self.halt is None

    @property
    def left_out(self) -> tuple[Stage, ...]:
        for_speed: tuple[Stage, ...] = ("plan", "retrospective") if self.created.quick else ()
        return LEFT_OUT[self.created.goal] or for_speed

    @property
    def stage(self) -> Stage:
        """The first stage that lacks current evidence."""
        left_out = self.left_out
        if self.landed:
            return "commit"
        if "plan" not in left_out and (
            not self.plan or self.review("plan").phase != "passed" or self.plan_hold
        ):
            return "plan"
        if self.repair or ("implement" not in left_out and self.implemented_plan != self.plan):
            return "implement"
        if self.review("code").phase != "passed":
            return "code_review"
        if "test" not in left_out and self.tested_change != self.change:
            return "test"
        if "retrospective" not in left_out and self.remembered_change != self.change:
            return "retrospective"
        return "commit"
