"""Names a task's next action. Ordering, limits and staleness are decided here and nowhere else."""

from enum import Enum, auto
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from prizm.lifecycle import events
from prizm.lifecycle.events import AnyEvent, Authority, Halted, Hold, ReviewStage, Stage
from prizm.lifecycle.replies import Step
from prizm.lifecycle.review import MAX_ROUNDS
from prizm.lifecycle.task import STAGES, Task
from prizm.text import counted, listed

MAX_REPAIRS = 3
MAX_REFORMATS = 2

SETUP_FAILED = "SETUP_FAILED"
SUCCESS: dict[Stage, str] = {
    "plan": "PLAN_READY",
    "implement": "IMPLEMENTED",
    "code_review": "PASS",
    "test": "TEST_PASS",
    "retrospective": "RETRO_COMPLETE",
    "commit": "COMMITTED",
}
FAILURE: dict[Stage, str] = {
    "plan": "PLAN_BLOCKED",
    "implement": "IMPLEMENT_BLOCKED",
    "code_review": "NEEDS_FIXES",
    "test": "TEST_BLOCKED",
    "retrospective": "RETRO_BLOCKED",
    "commit": "COMMIT_BLOCKED",
}


class Do(Enum):
    """Work that falls to Prizm itself."""

    PREPARE = auto()
    FINISH_TURN = auto()
    SYNC = auto()
    OBSERVE = auto()
    PROVE_REVIEWER = auto()
    SCREEN = auto()
    CHECK = auto()
    COMMIT = auto()
    FAST_FORWARD = auto()
    CLEAN_UP = auto()
    NOTHING = auto()


class Ask(Struct, frozen=True):
    step: Step


# A `Halted` is the event to record next.
Action = Do | Ask | Halted


def next_action(task: Task) -> Action:
    if task.halt or task.cleaned_up:
        return Do.NOTHING
    if task.landed:
        return Do.CLEAN_UP
    if task.snapshot is None:
        return Do.PREPARE
    if task.open_turn:
        return Do.FINISH_TURN
    if not task.synced:
        return Do.SYNC
    if not task.observed:
        return Do.OBSERVE
    if task.question:
        return halt(task, "blocked", f"The agent asks: {task.question}", _answer(task))
    action = _stage_action(task)
    return (_spending_halt(task, action.step) or action) if isinstance(action, Ask) else action


def _stage_action(task: Task) -> Action:
    assert task.snapshot
    match task.stage:
        case "plan":
            return _review_action(task, "plan") if task.plan else Ask("plan")
        case "implement" if task.implemented_plan != task.plan and task.created.goal != "review":
            return Ask("implement")
        case "implement":
            return _repair_action(task)
        case _ if task.snapshot.empty:
            cause = "The change is empty: the workspace is the same as the base."
            return halt(task, "failed", cause, _edit(task), stage="implement")
        case _ if task.screened is None:
            return Do.SCREEN
        case "code_review":
            return _review_action(task, "code")
        case "test":
            return _test_action(task)
        case "retrospective":
            return Ask("retrospective")
        case "commit":
            return _commit_action(task) if task.created.goal == "commit" else Do.CLEAN_UP


def _review_action(task: Task, stage: ReviewStage) -> Action:
    review = task.review(stage)
    match review.phase:
        case "own":
            return Ask("plan_review" if stage == "plan" else "code_review")
        case "gate":
            return Do.PROVE_REVIEWER
        case "response":
            return Ask("independent_review")
        case "adjudicate":
            return Ask("adjudicate")
        case "unresolved":
            cause = f"The {stage} review needs your decision: {'; '.join(review.unresolved)}"
            return halt(task, "blocked", cause, _answer(task))
        case "exhausted":
            cause = f"The {stage} review did not converge in {MAX_ROUNDS[stage]} rounds."
            return halt(task, "failed", cause, f"read review-report.md; {_edit(task)}")
        case "passed":
            assert task.plan_hold
            return _hold(task, [task.plan_hold])


def _repair_action(task: Task) -> Action:
    assert task.repair
    if task.repair.cause == "gate" and task.created.goal != "commit":
        # What was refused may be the user's own file, which no agent is sent to remove.
        remedy = f"put that right, then run `prizm resume {task.id}`."
        return halt(task, "blocked", task.repair.detail, remedy, stage="code_review")
    if task.repairs < MAX_REPAIRS or task.repair.cause == "conflict":
        return Ask("repair")
    failing = "The checks still fail" if task.repair.cause == "checks" else "A gate still refuses"
    cause = f"{failing} after {MAX_REPAIRS} repairs. {task.repair.detail}"
    return halt(task, "failed", cause, _edit(task), stage="test", result="TEST_FAIL")


def _test_action(task: Task) -> Action:
    if task.hopeless_checks is None:
        return Do.CHECK
    result = "TEST_FAIL" if task.hopeless_checks.outcome == "base_failed" else None
    how = "put that right"
    if result:
        how = f'fix it on the base, or ask the agent to with `prizm answer {task.id} "…"`'
    remedy = f"{how}, then run `prizm resume {task.id}`."
    return halt(task, "blocked", task.hopeless_checks.detail, remedy, result=result)


def _commit_action(task: Task) -> Action:
    if holds := [hold for hold in commit_holds(task) if not task.is_approved(hold)]:
        return _hold(task, holds)
    if task.committed:
        return Do.FAST_FORWARD
    if task.reformats > MAX_REFORMATS:
        cause = f"A commit hook rewrites {listed(task.reformatted)} every time it runs."
        remedy = f"make the hook leave its own output alone, then run `prizm resume {task.id}`."
        return halt(task, "blocked", cause, remedy)
    return Do.COMMIT


def commit_holds(task: Task) -> list[Hold]:
    """All that a person must allow before this change lands, approved yet or not."""
    assert task.screened
    checked, review = task.checks[-1], task.review("code")
    holds = [*task.screened.holds, *checked.holds]
    if checked.outcome == "no_tests":
        holds.append(Hold("no_tests", "no tests ran, so nothing shows that the change works"))
    seen = review.saw_test_changes if review.independently_checked else []
    if unseen := [path for path in checked.needed_test_changes if path not in seen]:
        changes = "; ".join(f"{path} ({task.test_changes.get(path)})" for path in unseen)
        holds.append(Hold("tests", f"tests changed with no independent review: {changes}"))
    if "commit" in task.policy.approve:
        holds.append(Hold("commit", "the commit waits for approval"))
    elif task.authority is None:
        holds.append(Hold("commit", "nobody has authorised the commit (no --yes was given)"))
    return [replace(hold, subject=task.change) for hold in holds]


def commit_authority(task: Task) -> Authority | None:
    return task.approvals.get(("commit", task.change), task.authority)


def _spending_halt(task: Task, step: Step) -> Halted | None:
    if task.failed_attempts >= task.policy.max_attempts:
        times = counted(task.failed_attempts, "time")
        cause = f"The agent's `{step}` turn failed {times}: {task.last_problem}"
        remedy = f"see `prizm log {task.id}`, then try again with `prizm resume {task.id}`."
        return halt(task, "failed", cause, remedy)
    if task.turns - task.turns_excused >= task.policy.max_turns:
        reason = f"the task has used {task.turns} turns ([run] max_turns_per_task)"
        return _hold(task, [Hold("turns", reason)])
    budget = task.policy.max_cost_usd
    if budget is not None and task.usage.cost_usd - task.cost_excused >= budget:
        reason = f"the task has cost ${task.usage.cost_usd:.2f} ([run] max_cost_per_task_usd)"
        return _hold(task, [Hold("cost", reason)])
    return None


def _hold(task: Task, holds: list[Hold]) -> Halted:
    cause = f"It waits for you: {'; '.join(hold.reason for hold in holds)}."
    remedy = f"run `prizm approve {task.id}`, then `prizm resume {task.id}`."
    untested = any(hold.kind == "no_tests" for hold in holds)
    halted = halt(task, "blocked", cause, remedy, stage="test" if untested else None)
    return replace(halted, holds=holds)


def halt(
    task: Task,
    status: Literal["blocked", "failed", "interrupted"],
    cause: str,
    remedy: str,
    *,
    stage: Stage | None = None,
    result: str | None = None,
) -> Halted:
    stage = stage or task.stage
    result = result or (last_result(task) if status == "interrupted" else FAILURE[stage])
    return Halted(status, stage, result, cause, remedy)


def completed_stages(task: Task) -> list[Stage]:
    done = STAGES if task.landed else STAGES[: STAGES.index(task.stage)]
    return [stage for stage in done if stage not in task.left_out]


def stage_result(task: Task, stage: Stage) -> str:
    """The result of a stage that is complete."""
    untested = stage == "test" and task.checks[-1].outcome == "no_tests"
    return FAILURE[stage] if untested else SUCCESS[stage]


def last_result(task: Task) -> str | None:
    done = completed_stages(task)
    return stage_result(task, done[-1]) if done else None


def _answer(task: Task) -> str:
    return f'run `prizm answer {task.id} "…"`, then `prizm resume {task.id}`.'


def _edit(task: Task) -> str:
    return (
        f'fix it in the workspace or give a hint with `prizm answer {task.id} "…"`, '
        f"then run `prizm resume {task.id}`."
    )


class IllegalEvent(Exception):
    """A driver tried to record something that the rules did not ask for."""


def admit(task: Task, event: AnyEvent) -> None:
    """Called before each append, so that no driver can skip a stage or land on stale evidence."""
    action = next_action(task)
    match event:
        case events.Noted() | events.BaseChecked():
            allowed = True
        case events.Started() | events.Halted():
            allowed = not task.cleaned_up
        case events.Moved():
            allowed = action not in (Do.NOTHING, Do.CLEAN_UP)
        case events.Withheld():
            allowed = task.snapshot is not None and not (task.open_turn or task.landed)
        case events.Answered():
            allowed = task.halt is not None and not task.landed
        case events.Approved(holds=holds):
            waiting = task.halt or action
            allowed = bool(holds) and isinstance(waiting, Halted) and holds == waiting.holds
        case events.TurnStarted(number=number, step=step):
            allowed = action == Ask(step) and number == task.launches + 1
        case events.Downgraded():
            allowed = action in (Do.PROVE_REVIEWER, Ask("independent_review"))
        case events.Committed(code=code):
            allowed = action is Do.COMMIT and code == task.checks[-1].tree
        case events.Landed():
            # After a restart, the base may turn out to hold the commit already.
            allowed = task.committed is not None and action in (Do.FAST_FORWARD, Do.OBSERVE)
        case _:
            allowed = action in _RESULTS_OF.get(type(event), ())
    if not allowed:
        raise IllegalEvent(f"{task.id}: {type(event).__name__} does not follow from {action}")


_RESULTS_OF: dict[type, tuple[Do, ...]] = {
    events.Prepared: (Do.PREPARE,),
    events.TurnFinished: (Do.FINISH_TURN,),
    events.Synced: (Do.SYNC,),
    events.Observed: (Do.OBSERVE, Do.CHECK, Do.COMMIT),
    events.GateOpened: (Do.PROVE_REVIEWER,),
    events.Screened: (Do.SCREEN,),
    events.Rebased: (Do.CHECK, Do.COMMIT),
    events.Checked: (Do.CHECK,),
    events.Reformatted: (Do.COMMIT,),
    events.BaseMoved: (Do.COMMIT, Do.FAST_FORWARD),
    events.CleanedUp: (Do.CLEAN_UP,),
}
