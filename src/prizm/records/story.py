"""Tells a task's events in words, for `prizm log` and for progress during a run."""

from prizm.clock import clock_time
from prizm.lifecycle import answers, events
from prizm.lifecycle.events import AnyEvent
from prizm.lifecycle.replies import Step
from prizm.lifecycle.review import count
from prizm.lifecycle.task import Task
from prizm.records.test_report import describe_run
from prizm.text import counted, listed, one_line


def tell(event: AnyEvent, task: Task, step: Step | None) -> str | None:
    """`task` is the state after the event, and `step` that of the latest turn."""
    match event:
        case events.Created(brief=brief, base_branch=base):
            return f"{brief.kind} for `{base}`: {brief.title}"
        case events.Started(agent=agent, account=account):
            return f"started with the agent {agent}, billing {account}"
        case events.Moved(worker=worker, agent=agent, account=account):
            return f"taken up by {worker or 'this machine'}, with {agent}, billing {account}"
        case events.Withheld(paths=paths):
            return f"credentials or debris were taken out, as they may not travel: {listed(paths)}"
        case events.Prepared(snapshot=snapshot):
            return f"workspace ready on {task.created.branch}, from {snapshot.base[:10]}"
        case events.Rebased(snapshot=snapshot, conflict=conflict):
            conflicts = f", with conflicts in {listed(conflict.paths)}" if conflict else ""
            return f"moved onto {snapshot.base[:10]}{conflicts}"
        case events.Reformatted(paths=paths):
            return f"a commit hook rewrote {listed(paths)}, so the checks run again"
        case events.TurnStarted(number=number):
            return f"{event.step} (turn {number})"
        case events.TurnFinished():
            assert step
            return _finished_turn(event, task, step)
        case events.GateOpened():
            return "the reviewer's limits are proven"
        case events.Downgraded(reason=reason):
            return f"independent review downgraded: {reason}"
        case events.Screened(refusal=events.Repair(detail=detail)):
            return f"a gate refused the change: {detail}"
        case events.BaseChecked(runs=runs) if runs:
            red = any(run.outcome not in ("passed", "no_tests") for run in runs)
            verdict = "the base is red; the task can land only if it ends green" if red else "base"
            return f"{verdict}: {'; '.join(map(describe_run, runs))}"
        case events.Checked(tree=tree, runs=runs, outcome=outcome):
            refusal = [one_line(event.detail, 300)] if outcome in ("refused", "blocked") else []
            told = "; ".join([*map(describe_run, runs), *refusal]) or "there is no test command"
            return f"checks on tree {tree[:10]}: {told}"
        case events.BaseMoved():
            return "the base has moved, so the checks run again"
        case events.Landed(uncommitted=uncommitted):
            assert task.committed
            left = f"; your uncommitted {listed(uncommitted)} stayed out" if uncommitted else ""
            return f"landed {task.committed.commit[:10]} on {task.created.base_branch}{left}"
        case events.Halted(status=status, result=result, cause=cause):
            return f"{status}{f' ({result})' if result else ''}: {one_line(cause, 300)}"
        case events.Answered(text=text):
            return f"a person answered: {text}"
        case events.Approved(holds=holds, by=by):
            return f"{by.owner} approved: {'; '.join(hold.reason for hold in holds)}"
        case events.Noted(text=text):
            return text
    return None


def _finished_turn(event: events.TurnFinished, task: Task, step: Step) -> str:
    reply, usage = event.reply, event.reply.usage
    # The task may be past the review by now, and the plan's is the one that comes first.
    review = task.reviews.get("plan" if task.stage in ("plan", "implement") else "code")
    downgrade = review.downgrade if review else None
    if task.limited_until:
        outcome = f"usage limit; waiting until {clock_time(task.limited_until)}"
    elif reply.error:
        outcome = f"{reply.error.kind}: {reply.error.message}"
    elif event.problem:
        outcome = f"invalid answer: {event.problem}"
    else:
        outcome = _answer(answers.parse_answer(step, reply.answer))
    parts = [f"{step}: {one_line(outcome, 300)}"]
    if step == "independent_review" and downgrade:
        parts.append(f"downgraded: {downgrade.reason}")
    if event.put_back:
        parts.append(f"put back, as this step may not touch them: {listed(event.put_back)}")
    if reply.denials:
        parts.append(f"denied by the agent's permissions: {listed(reply.denials)}")
    spent = f"{usage.input_tokens} in, {usage.output_tokens} out"
    spent += f", ${usage.cost_usd:.2f}" * bool(usage.cost_usd)
    return "; ".join(parts) + (f" [{spent}]" if usage.input_tokens or usage.cost_usd else "")


def _answer(answer: answers.Answer) -> str:
    match answer:
        case answers.Question(question=question):
            return f"asks: {question}"
        case answers.Summary(summary=summary) | answers.Repaired(summary=summary):
            return summary
        case answers.PlanReviewed(findings=planned):
            return f"{counted(len(planned), 'finding')}, {sum(it.fixed for it in planned)} fixed"
        case answers.CodeReviewed(findings=findings):
            return f"{counted(len(findings), 'finding')}, {count(findings, 'accepted')} accepted"
        case answers.Opinion(result=result, corrections=corrections):
            return "; ".join([result, *(f"{it.target}: {it.problem}" for it in corrections)])
        case answers.Adjudicated(decisions=decisions):
            return ", ".join(each.decision for each in decisions)
