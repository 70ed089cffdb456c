"""What a person can do to a task that has stopped. Each records, and starts nothing."""

import os
from contextlib import suppress

from prizm.errors import PrizmError
from prizm.gates.lanes import lane
from prizm.lifecycle.events import Answered, Approved, Authority
from prizm.lifecycle.task import Task
from prizm.processes import jobs
from prizm.project.config import Config
from prizm.records.journal import Journal
from prizm.records.store import Store, TaskFolder
from prizm.records.views import Views, workspace_folder
from prizm.repo.repository import Repository
from prizm.runner.branch_workspace import BranchWorkspace
from prizm.runner.workspace import Workspace

# Tells a `prizm` command that an agent started it, and for which repository.
TURN_VARIABLE = "PRIZM_TURN"
MAX_ANSWER_BYTES = 100_000


def require_person(repo: Repository, action: str) -> None:
    if os.environ.get(TURN_VARIABLE) == str(repo.records):
        raise PrizmError(
            f"`prizm {action}` is for a person, and this is an agent's turn.",
            remedy="answer with `question` if you need the user.",
        )


def answer(repo: Repository, task_id: str, text: str) -> Task:
    require_person(repo, "answer")
    if not text.strip() or len(text.encode()) > MAX_ANSWER_BYTES:
        cause = f"An answer takes between 1 and {MAX_ANSWER_BYTES} bytes."
        raise PrizmError(cause, remedy="give it in quotes after the id.")
    folder = Store(repo).find(task_id)
    with folder.claimed():
        journal = Journal(folder.journal)
        if journal.task.halt is None or journal.task.landed:
            raise _not_waiting(journal.task, "an answer")
        journal.append(Answered(text.strip()))
        Views(repo, folder, journal).refresh()
    return journal.task


def approve(repo: Repository, task_id: str) -> Task:
    require_person(repo, "approve")
    folder = Store(repo).find(task_id)
    with folder.claimed():
        journal = Journal(folder.journal)
        if journal.task.halt is None or not journal.task.halt.holds:
            raise _not_waiting(journal.task, "approval")
        journal.append(Approved(journal.task.halt.holds, Authority("approve", repo.committer())))
        Views(repo, folder, journal).refresh()
    return journal.task


def _not_waiting(task: Task, what: str) -> PrizmError:
    remedy = task.halt.remedy if task.halt else f"see `prizm status {task.id}`."
    return PrizmError(f"{task.id} is not waiting for {what}.", remedy=remedy)


def retire(repo: Repository, config: Config, folder: TaskFolder) -> Task | None:
    """Free a task's id. Its journal is archived, and its work stays on its branch.

    The caller holds the task's lock. Returns the task as it was, if its journal can be read.
    """
    task = None
    with suppress(PrizmError):
        task = Journal(folder.journal).task
    if task and not task.cleaned_up:
        if task.open_turn:
            jobs.adopt(folder.turn(task.open_turn.number), should_stop=lambda: True)
        with lane(repo, workspace_folder(repo, task)) as own_lane:
            kind = BranchWorkspace if task.created.mode == "branch" else Workspace
            workspace = kind(config, task, folder, own_lane, lambda: False, [])
            if task.snapshot and workspace.is_entered() and workspace.snapshot().strays:
                raise PrizmError(
                    f"{workspace.folder} holds a nested repository or edits in a submodule, "
                    "which its branch cannot keep.",
                    remedy="move out what you want, delete the rest, and try again.",
                )
            workspace.remove()
    Store(repo).move_to_archive(folder)
    return task
