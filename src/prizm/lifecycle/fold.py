"""Folds events into a task. Time and hashes arrive inside events, so a replay is exact."""

from collections.abc import Sequence

from prizm.lifecycle import answers, events
from prizm.lifecycle.documents import Documents
from prizm.lifecycle.events import AnyEvent, Repair, Snapshot
from prizm.lifecycle.replies import Step, Usage
from prizm.lifecycle.review import Review
from prizm.lifecycle.task import Conversation, Note, Task
from prizm.lifecycle.validity import reviewer_doubt
from prizm.text import listed

REVIEW_STEPS = ("plan_review", "code_review", "independent_review", "adjudicate")


def replay(history: Sequence[AnyEvent]) -> Task:
    created = history[0]
    assert isinstance(created, events.Created)
    task = Task(created, updated_at=created.at)
    for event in history[1:]:
        apply(task, event)
    return task


def apply(task: Task, event: AnyEvent) -> None:
    task.seq, task.updated_at = event.seq, event.at
    match event:
        case events.Started():
            _start(task, event)
        case events.Moved():
            _move(task, event)
        case events.Withheld(snapshot=snapshot, repair=repair):
            _take_edit(task, snapshot, None)
            task.repair, task.synced = repair or task.repair, False
        case events.Prepared(snapshot=snapshot):
            _take_edit(task, snapshot, None)
            task.observed = True
        case events.Observed(snapshot=snapshot, documents=documents):
            change = task.change
            _take_edit(task, snapshot, documents)
            task.observed, task.committed = True, None
            if task.change != change:
                task.repair = None
        case events.Rebased(snapshot=snapshot, conflict=None):
            task.snapshot, task.synced = snapshot, False
        case events.Rebased(snapshot=snapshot, conflict=conflict):
            _take_edit(task, snapshot, None)
            task.repair, task.synced = conflict, False
        case events.Reformatted(snapshot=snapshot, paths=paths):
            task.snapshot, task.synced = snapshot, False
            task.screened = task.tested_change = None
            task.reformats += 1
            task.reformatted = sorted({*task.reformatted, *paths})
        case events.Synced():
            task.synced = True
        case events.TurnStarted():
            task.open_turn, task.launches, task.limited_until = event, event.number, None
            if event.step in REVIEW_STEPS:
                task.reviews[task.review_stage] = task.review(task.review_stage)
        case events.TurnFinished():
            _finish_turn(task, event)
        case events.GateOpened(evidence=evidence):
            review = task.review(task.review_stage)
            review.phase, review.evidence = "response", evidence
        case events.Downgraded(reason=reason):
            task.review(task.review_stage).give_up_reviewer(reason)
        case events.Screened(refusal=refusal):
            task.screened, task.repair = (None, refusal) if refusal else (event, None)
        case events.BaseChecked():
            task.base_check = event
        case events.Checked():
            _take_checks(task, event)
        case events.BaseMoved():
            task.tested_change = task.committed = None
        case events.Committed():
            task.committed = event
        case events.Landed():
            task.landed = event
        case events.CleanedUp():
            task.cleaned_up = True
        case events.Halted():
            task.halt, task.attended, task.limited_until = event, False, None
        case events.Answered(text=text):
            _take_answer(task, text)
        case events.Approved():
            _take_approval(task, event)


def _start(task: Task, event: events.Started) -> None:
    if task.agent != event.agent:
        task.conversation = Conversation()
    if task.halt:
        task.failed_attempts = task.reformats = 0
        # What failed may have been put right outside the repository, so look again before paying.
        if task.repair and task.halt.result == "TEST_FAIL" and not task.attended:
            task.repair = None
    task.agent, task.policy = event.agent, event.policy
    task.authority = event.authority or task.authority
    task.halt, task.attended, task.observed = None, False, False
    # The configured checks may differ now. Passes are cached, so this repeats no run.
    task.screened = task.tested_change = task.hopeless_checks = None


def _move(task: Task, event: events.Moved) -> None:
    in_flight, task.open_turn = task.open_turn and task.open_turn.step, None
    task.worker, task.agent, task.conversation = event.worker, event.agent, Conversation()
    task.limited_until = None
    review = task.review(task.review_stage)
    if review.session or in_flight == "independent_review":
        review.stranded = True
    elif review.phase == "response":
        # What was proven of one machine's agent says nothing of another's.
        review.phase = "gate"


def _take_edit(task: Task, snapshot: Snapshot, documents: Documents | None) -> None:
    before, task.snapshot = task.snapshot, snapshot
    if before is None or (before.base, before.code) != (snapshot.base, snapshot.code):
        task.change = f"{snapshot.base}..{snapshot.code}"
        task.screened = task.tested_change = None
    elif before.strays != snapshot.strays:
        task.screened = None
    if documents:
        task.documents = documents
        task.plan = task.plan and documents.digest()


def _finish_turn(task: Task, event: events.TurnFinished) -> None:
    assert task.open_turn
    turn, task.open_turn = task.open_turn, None
    reply = event.reply
    review = task.review(task.review_stage) if turn.step in REVIEW_STEPS else None
    doubt = reviewer_doubt(task, reply) if turn.step == "independent_review" else None

    task.usage += reply.usage
    if reply.session:
        used = task.usage_by_session.get(reply.session, Usage())
        task.usage_by_session[reply.session] = used + reply.usage
    if reply.error is None or reply.error.kind == "failed":
        task.turns += 1
    elif reply.error.kind == "rate_limit":
        task.limited_until = event.at + reply.error.wait_seconds

    before = task.change, task.plan
    _take_edit(task, event.snapshot, event.documents)
    task.synced = not event.put_back
    if turn.external:
        # A conversation goes on between its turns, and only it can say which model it is.
        task.observed, task.model = False, reply.model
    if review:
        review.subject = task.subject(review.stage)
    if review and turn.step == "independent_review":
        review.shown = turn.shown
        if (task.change, task.plan) != before:
            review.give_up_reviewer("the workspace changed while the reviewer was reading")
            if review.phase == "passed":
                # No round is left to read the edit, so it gets an execution of its own.
                del task.reviews[review.stage]
        else:
            _take_response(task, review, event, doubt)
    else:
        _take_worker_reply(task, turn.step, review, event)


def _take_response(
    task: Task, review: Review, event: events.TurnFinished, doubt: str | None
) -> None:
    reply = event.reply
    session = review.session or reply.session
    kind = reply.error and reply.error.kind
    if kind in ("rate_limit", "auth") or (kind == "interrupted" and session):
        review.session = session
    elif doubt:
        review.give_up_reviewer(doubt)
    else:
        review.session, task.last_problem = reply.session, event.problem or ""
        review.saw_test_changes = list(task.test_changes)
        opinion = (
            None if event.problem else answers.parse_answer("independent_review", reply.answer)
        )
        assert opinion is None or isinstance(opinion, answers.Opinion)
        review.record_response(opinion)


def _take_worker_reply(
    task: Task, step: Step, review: Review | None, event: events.TurnFinished
) -> None:
    reply, conversation = event.reply, task.conversation
    denied = f" (denied by the agent's permissions: {listed(reply.denials)})" * bool(reply.denials)
    task.model, task.agent_is_failing = reply.model or task.model, reply.error is not None
    if reply.error:
        lost = reply.error.kind == "session_lost"
        if reply.error.kind == "failed" or (lost and not conversation.session):
            task.failed_attempts += 1
            task.last_problem = reply.error.message + denied
        if lost:
            task.conversation = Conversation()
        else:
            conversation.session, conversation.owes = conversation.session or reply.session, None
        return

    if reply.session and conversation.session in (None, reply.session):
        conversation.session, conversation.briefed, conversation.owes = reply.session, True, step
        conversation.steps_explained.add(step)
        conversation.notes_told = len(task.notes)
    else:
        task.conversation = Conversation(reply.session)
    if event.problem:
        task.failed_attempts += 1
        task.last_problem = event.problem + denied
        return

    task.failed_attempts, task.last_problem = 0, ""
    answer = answers.parse_answer(step, reply.answer)
    if isinstance(answer, answers.Question):
        task.question = answer.question + denied
    else:
        task.conversation.owes = None
        _take_work(task, step, review, answer)
        task.docs_updated = task.docs_updated or event.docs_updated


def _take_work(task: Task, step: Step, review: Review | None, answer: answers.Answer) -> None:
    declared_before = dict(task.test_changes)
    if isinstance(answer, answers.Repaired | answers.CodeReviewed | answers.Adjudicated):
        for each in answer.test_changes:
            task.test_changes[each.path.removeprefix("./")] = each.reason
    match answer:
        case answers.Summary() if step == "plan":
            task.plan = task.documents.digest()
        case answers.Summary():
            task.remembered_change = task.change
        case answers.Implemented():
            task.implementation, task.implemented_plan = answer, task.plan
        case answers.Repaired():
            assert task.repair
            # A conflict is nobody's failure. The turn limit bounds those repairs.
            task.repairs += task.repair.cause != "conflict"
            task.last_repair, task.repair = task.repair, None
            task.screened = task.tested_change = None
            if task.test_changes != declared_before:
                task.reviews.pop("code", None)
        case answers.PlanReviewed() | answers.CodeReviewed():
            assert review
            review.record_round(answer)
        case answers.Adjudicated():
            assert review
            review.record_adjudication(answer)


def _take_checks(task: Task, event: events.Checked) -> None:
    task.checks.append(event)
    match event.outcome:
        case "passed" | "no_tests":
            task.tested_change = task.change
        case "failed":
            task.repair = Repair("checks", event.detail, event.paths)
        case "refused":
            task.repair = Repair("gate", event.detail, event.paths)
    task.hopeless_checks = event if event.outcome in ("base_failed", "blocked") else None


def _take_answer(task: Task, text: str) -> None:
    assert task.halt
    task.notes.append(Note(task.question or task.halt.cause, text))
    task.attended = True
    if task.question:
        task.question = None
    elif task.halt.stage in ("plan", "code_review"):
        if task.review(task.review_stage).finished:
            del task.reviews[task.review_stage]
    elif task.halt.stage in ("test", "commit"):
        task.repairs = 0
        task.repair = task.repair or Repair("gate", f"The user sent the change back: {text}")


def _take_approval(task: Task, event: events.Approved) -> None:
    task.attended = True
    for hold in event.holds:
        if hold.kind == "turns":
            task.turns_excused = task.turns
        elif hold.kind == "cost":
            task.cost_excused = task.usage.cost_usd
        else:
            task.approvals[hold.kind, hold.subject] = event.by
