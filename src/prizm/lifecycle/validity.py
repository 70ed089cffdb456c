"""Whether a turn's answer can be believed, and which files its step may touch."""

from contextlib import suppress

import msgspec

from prizm.lifecycle import DOCS, KIT, answers
from prizm.lifecycle.documents import Documents
from prizm.lifecycle.events import Snapshot
from prizm.lifecycle.replies import Reply, Step
from prizm.lifecycle.review import count
from prizm.lifecycle.task import Task
from prizm.text import listed


def is_under(path: str, folder: str) -> bool:
    return folder in (path, ".") or path.startswith(f"{folder}/")


def may_touch(task: Task, step: Step, path: str) -> bool:
    if step == "independent_review":
        # The reviewer cannot edit, so this was a person. The review is downgraded instead.
        return True
    if step == "retrospective":
        return is_under(path, DOCS)
    if is_under(path, task.created.artifact_dir):
        return True
    return task.stage != "plan" and not is_under(path, KIT)


def may_edit_documents(task: Task, step: Step) -> bool:
    return task.stage == "plan" or step == "independent_review"


def wipes_out(
    task: Task, step: Step, raw: object, snapshot: Snapshot, documents: Documents
) -> bool:
    """A review left none of the work and gave no reason, as after a stray `git reset --hard`."""
    if step not in ("plan_review", "code_review", "adjudicate") or task.created.goal != "commit":
        return False
    if task.stage == "plan":
        return not (documents.spec or documents.plan)
    with suppress(msgspec.ValidationError, RecursionError):
        match answers.parse_answer(step, raw):
            case answers.CodeReviewed(findings=decided) | answers.Adjudicated(decisions=decided):
                return snapshot.empty and not count(decided, "accepted")
    return snapshot.empty


def answer_problem(
    task: Task,
    step: Step,
    raw: object,
    snapshot: Snapshot,
    documents: Documents,
    *,
    wiped: bool = False,
) -> str | None:
    """`snapshot` and `documents` are what the turn left, after any files were put back."""
    if raw is None:
        return "there was no structured answer"
    try:
        answer = answers.parse_answer(step, raw)
    except (msgspec.ValidationError, RecursionError) as error:
        return f"the answer does not fit its schema: {error}"
    if isinstance(answer, answers.Question | answers.Opinion):
        return None
    if wiped:
        return "the turn removed all the work under review; if none should stay, ask a question"
    if task.stage == "plan" and (problem := documents.problem()):
        return problem

    review = task.review(task.review_stage)
    if task.stage == "plan":
        edited = documents.digest() != review.judged
    else:
        assert task.snapshot
        edited = snapshot.code != task.snapshot.code or review.subject != review.judged
    match answer:
        case answers.Implemented() if snapshot.empty:
            return f"nothing was changed: outside {KIT}/ the workspace is the same as the base"
        case answers.PlanReviewed(findings=findings) if not edited:
            if any(each.fixed and each.severity == "BLOCKER" for each in findings):
                return "a BLOCKER is marked fixed, but neither document changed"
        case answers.CodeReviewed(findings=findings) if not edited:
            if count(findings, "accepted"):
                return "a finding is accepted, but nothing was changed to repair it"
        case answers.Adjudicated():
            assert review.last_opinion
            return _adjudication_problem(answer, review.last_opinion, edited)
    return None


def _adjudication_problem(
    answer: answers.Adjudicated, opinion: answers.Opinion, edited: bool
) -> str | None:
    if len(answer.decisions) != len(opinion.corrections):
        return f"{len(opinion.corrections)} decisions are needed, one for each correction in order"
    if not all(ruling.evidence.strip() for ruling in answer.decisions):
        return "every decision needs evidence"
    if count(answer.decisions, "accepted") and not edited:
        return "a correction is accepted, but nothing was changed to repair it"
    if edited and not answer.verification.strip():
        return "`verification` must say how the repair was checked"
    return None


def reviewer_doubt(task: Task, reply: Reply) -> str | None:
    """Why this reply cannot be taken as coming from the one tool-less reviewer."""
    session = task.review(task.review_stage).session
    if reply.error:
        failed_to = "be resumed" if session else "be created"
        return f"the reviewer could not {failed_to}: {reply.error.message}"
    if reply.tools is None:
        return "the reviewer did not report its tools"
    if reply.tools:
        return f"the reviewer had tools: {listed(reply.tools)}"
    if reply.model != task.model:
        return f"the reviewer's model is {reply.model or 'unknown'}, not the worker's {task.model}"
    if not reply.session:
        return "the reviewer gave no session to resume"
    if session and reply.session != session:
        return "resuming the reviewer started a new conversation"
    return None
