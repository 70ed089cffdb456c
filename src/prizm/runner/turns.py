"""Takes one turn, and judges what it left behind."""

import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from prizm.agents.base import Request, TryLater, Turn
from prizm.agents.turns import run_turn
from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.lifecycle import DOCS
from prizm.lifecycle.events import Downgraded, GateOpened, Snapshot, TurnFinished, TurnStarted
from prizm.lifecycle.replies import Failure, Reply, Step, Usage
from prizm.lifecycle.task import Task
from prizm.lifecycle.validity import (
    answer_problem,
    is_under,
    may_edit_documents,
    may_touch,
    wipes_out,
)
from prizm.project.docs import problems
from prizm.records.redaction import redact_logs
from prizm.records.store import TaskFolder
from prizm.repo import trees
from prizm.repo.base_guard import base_guard
from prizm.repo.git import own_environment
from prizm.repo.push_block import with_settings, without_push
from prizm.repo.repository import Repository
from prizm.repo.snapshots import snapshot_of
from prizm.runner.people import TURN_VARIABLE
from prizm.runner.requests import worker_request
from prizm.runner.review_input import CannotShow, reviewer_probe, reviewer_request
from prizm.runner.run import Run, Stop
from prizm.runner.work import Work

REQUEST_FILE = "request.json"


def prove_reviewer(work: Work) -> None:
    task = work.task
    if reason := _no_reviewer(work):
        work.record(Downgraded(reason))
        return
    work.run.wait_until_a_turn_may_start()
    work.show("checking the reviewer's limits")
    folder = work.folder.path / "gates" / str(task.seq)
    request = reviewer_probe(task.created.brief, task.model)
    try:
        proofs = work.run.agent.prove_reviewer(_turn(work, request, folder))
    except TryLater as later:
        if work.run.in_conversation and later.failure.kind == "auth":
            work.record(Downgraded(f"the reviewer has no login: {later.failure.message}"))
        else:
            _heed_account(work.run, later.failure)
            work.note(later.cause)
        return
    if unproven := [f"{it.capability} ({it.evidence})" for it in proofs if not it.holds]:
        work.record(Downgraded(f"the reviewer could not be proven: {'; '.join(unproven)}"))
    else:
        work.record(GateOpened([proof.capability for proof in proofs]))


def _no_reviewer(work: Work) -> str | None:
    if work.task.model is None:
        return "the worker did not report its model, so no reviewer can match it"
    try:
        work.run.require_agent()
    except PrizmError as error:
        return f"no reviewer can be started. {error.cause}"
    return None


def wait_for_an_agent(work: Work) -> None:
    run, task = work.run, work.task
    if task.stage == "retrospective":
        run.slots.take_now(task.id)
    else:
        run.slots.take(task.id, work.started_at, run.should_stop)
    run.wait_until_a_turn_may_start()


def ask(work: Work, step: Step) -> None:
    run, task = work.run, work.task
    is_reviewer = step == "independent_review"
    if is_reviewer and (reason := _no_reviewer(work)):
        work.record(Downgraded(reason))
        return
    wait_for_an_agent(work)
    if not work.workspace.in_place:
        work.note(work.workspace.open())
    try:
        request, shown = reviewer_request(work) if is_reviewer else (worker_request(work, step), [])
    except CannotShow as reason:
        work.record(Downgraded(str(reason)))
        return
    number = task.launches + 1
    write_atomically(work.folder.turn(number) / REQUEST_FILE, msgspec.json.encode(request))
    if step == "plan":
        work.workspace.artifact_dir.mkdir(parents=True, exist_ok=True)
    run.stashes.guard()
    external = run.in_conversation and not is_reviewer
    work.record(TurnStarted(number, step, len(request.prompt.encode()), shown, external))
    if not external:
        finish_turn(work)


def request_of(folder: TaskFolder, number: int) -> Request:
    return msgspec.json.decode((folder.turn(number) / REQUEST_FILE).read_bytes(), type=Request)


def take_back(work: Work) -> None:
    """From a conversation that will not answer. Its edits stay, and the next worker is briefed."""
    lost = work.task.conversation.session is not None
    error = Failure("session_lost" if lost else "interrupted", "another worker took over")
    work.record(TurnFinished(Reply(model=work.task.model, error=error), work.snapshot))


def finish_turn(work: Work) -> None:
    """Also picks up the turn of a runner that died, which is then not paid for again."""
    run, opened = work.run, work.task.open_turn
    assert opened
    if opened.external:
        take_back(work)
        return
    folder, request = work.folder.turn(opened.number), request_of(work.folder, opened.number)
    reply = run_turn(run.agent, _turn(work, request, folder), work.show)
    if not work.workspace.is_entered() and not work.workspace.in_place:
        work.note(work.workspace.open())
        reply = replace(reply, error=Failure("failed", "the workspace was lost during the turn"))
    if run.in_conversation and reply.error and reply.error.kind == "auth":
        # The host's login need not work outside it, and that must not strand the conversation.
        reply = replace(reply, error=Failure("failed", reply.error.message))
    run.spend(reply.usage.cost_usd)
    work.record(outcome(work, reply))
    redact_logs(folder)
    if reply.error:
        _heed_account(run, reply.error)


def _heed_account(run: Run, error: Failure) -> None:
    """A usage limit or a lost login holds for every task of the run."""
    if error.kind == "rate_limit":
        run.pause_until(time.time() + error.wait_seconds)
    elif error.kind == "auth":
        cause = f"The agent cannot use its account: {error.message}"
        run.request_stop(Stop("auth", cause, "log in again or add credit.", at_once=False))


def reviewer_folder(repo: Repository, task: Task) -> Path:
    return repo.worktrees / "reviewers" / task.created.uid


def _turn(work: Work, request: Request, folder: Path) -> Turn:
    if request.role == "reviewer":
        cwd, env = reviewer_folder(work.repo, work.task) / work.task.review_stage, own_environment()
        cwd.mkdir(parents=True, exist_ok=True)
    else:
        cwd, env = work.workspace.folder, work.workspace.lane.environment()
        guard = base_guard(work.workspace.worktree, work.queue.branch)
        env = with_settings(without_push(work.repo, env), guard)
    return Turn(
        request=request,
        cwd=cwd,
        folder=folder,
        env={**env, TURN_VARIABLE: str(work.repo.records)},
        should_stop=work.run.should_stop,
        used_before=work.task.usage_by_session.get(request.session or "", Usage()),
    )


def outcome(work: Work, reply: Reply) -> TurnFinished:
    """What the open turn comes to, given this reply and the workspace as it is."""
    task, repo, workspace = work.task, work.repo, work.workspace
    assert task.open_turn
    step, folder = task.open_turn.step, work.folder.turn(task.open_turn.number)
    snapshot, documents = workspace.snapshot(), workspace.documents()
    changes = trees.changes(repo, work.snapshot.tree, snapshot.tree)
    wiped = wipes_out(task, step, reply.answer, snapshot, documents)
    undo = {it.path: it.old for it in changes if wiped or not may_touch(task, step, it.path)}
    put_back = set(undo)
    may_stand = may_edit_documents(task, step) and not wiped
    if documents.digest() != task.documents.digest() and not may_stand:
        write_atomically(folder / "put-back.json", msgspec.json.encode(documents))
        edited = {"spec.md": documents.spec != task.documents.spec}
        edited["plan.md"] = documents.plan != task.documents.plan
        put_back.update(f"{task.created.artifact_dir}/{name}" for name in edited if edited[name])
        documents = task.documents

    problem, docs_updated = None, False
    if step == "retrospective" and not reply.error:
        before = _docs_before(work, snapshot)
        known = {path: text for path, text in before.items() if text is not None}
        faults = [each for each in problems(workspace.folder, list(before), known) if each.error]
        docs_updated = bool(before) and not faults
        last_try = task.failed_attempts >= task.policy.max_attempts - 1
        if faults and (task.open_turn.external or not last_try):
            problem = "; ".join(f"{each.path} {each.message}" for each in faults[:10])
        elif faults:
            # Docs that stay invalid are dropped, and do not keep tested code from landing.
            workspace.local_docs.undo()
            since_base = trees.changes(repo, snapshot.base, snapshot.tree)
            undo.update({each.path: each.old for each in since_base if each.path in before})
            put_back.update(before)
    if undo:
        tree = trees.edit_tree(repo, snapshot.tree, undo)
        snapshot = snapshot_of(repo, snapshot.base, tree, snapshot.strays)
    if not reply.error:
        found = answer_problem(task, step, reply.answer, snapshot, documents, wiped=wiped)
        problem = found or problem
    new_documents = documents if documents != task.documents else None
    return TurnFinished(reply, snapshot, new_documents, problem, sorted(put_back), docs_updated)


def _docs_before(work: Work, snapshot: Snapshot) -> dict[str, bytes | None]:
    """Each doc that the task changed, with what it held before."""
    if work.workspace.local_docs.in_use:
        return work.workspace.local_docs.edits()
    changes = trees.changes(work.repo, snapshot.base, snapshot.tree)
    docs = [each for each in changes if is_under(each.path, DOCS)]
    blobs = trees.read_blobs(work.repo, (each.old.id for each in docs if each.old))
    return {each.path: blobs.get(each.old.id) if each.old else None for each in docs}
