"""What a person can do to a task that has stopped. Each records, and starts nothing."""

import os
from contextlib import suppress

from prizm.agents.leftovers import remove_leftovers
from prizm.errors import PrizmError
from prizm.gates.lanes import lane
from prizm.lifecycle.events import Answered, Approved, Authority
from prizm.lifecycle.task import CONVERSATION, Task
from prizm.processes import jobs
from prizm.project.config import Config, learn_credentials
from prizm.records.journal import Journal
from prizm.records.store import Store, TaskFolder
from prizm.records.views import Views, workspace_folder
from prizm.repo.repository import Repository
from prizm.runner.work import WORKSPACES
lazy from prizm.processes import ancestors

# Tells a `prizm` command that an agent started it, and for which repository.
TURN_VARIABLE = "PRIZM_TURN"
MAX_ANSWER_BYTES = 100_000


def require_person(repo: Repository, action: str) -> None:
    if _is_agents_doing(repo):
        raise PrizmError(
            f"`prizm {action}` is for a person, and this is an agent's turn.",
            remedy="answer with `question` if you need the user.",
        )


def _is_agents_doing(repo: Repository) -> bool:
    """Counts only this repository's turns, so that a project's tests can use Prizm in others."""
    # A sandbox may hide the supervisor, and an agent may drop the variable. Either tells.
    if str(repo.records) in (os.environ.get(TURN_VARIABLE), *ancestors.inherited(TURN_VARIABLE)):
        return True
    # Checks, set-up and commit hooks run what an agent wrote. Their jobs lie in git's folders.
    return any(
        folder.is_relative_to(Store(repo).tasks)
        or (folder.is_relative_to(repo.common_dir) and not folder.is_relative_to(repo.records))
        for folder in ancestors.enclosing_jobs()
    )


def situation(task: Task) -> str:
    """Names one stop of one task, so that a reply from a page applies only to what it showed."""
    return f"{task.created.uid}:{task.halt.seq if task.halt else 0}:{task.attended:d}"


def require_unchanged(task: Task, seen: str | None) -> None:
    if seen not in (None, situation(task)):
        raise PrizmError(
            f"{task.id} has moved on since this page showed it, so nothing was recorded.",
            remedy="look at it again.",
        )


def answer(repo: Repository, task_id: str, text: str, seen: str | None = None) -> Task:
    require_person(repo, "answer")
    if not text.strip() or len(text.encode()) > MAX_ANSWER_BYTES:
        cause = f"An answer takes between 1 and {MAX_ANSWER_BYTES} bytes."
        raise PrizmError(cause, remedy="give it in quotes after the id.")
    learn_credentials(repo.checkout)
    folder = Store(repo).find(task_id)
    with folder.claimed():
        journal = Journal(folder.journal)
        require_unchanged(journal.task, seen)
        if journal.task.halt is None or journal.task.landed:
            raise _not_waiting(journal.task, "an answer")
        journal.append(Answered(text.strip()))
        Views(repo, folder, journal).refresh()
    return journal.task


def approve(repo: Repository, task_id: str, seen: str | None = None) -> Task:
    require_person(repo, "approve")
    folder = Store(repo).find(task_id)
    with folder.claimed():
        journal = Journal(folder.journal)
        require_unchanged(journal.task, seen)
        if journal.task.halt is None or not journal.task.halt.holds:
            raise _not_waiting(journal.task, "approval")
        by = Authority(
            "conversation" if journal.task.agent == CONVERSATION else "approve", repo.committer()
        )
        journal.append(Approved(journal.task.halt.holds, by))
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
            remove_leftovers(workspace_folder(repo, task), folder.turn(task.open_turn.number))
        with lane(repo, workspace_folder(repo, task)) as own_lane:
            kind = WORKSPACES[task.created.mode]
            workspace = kind(config, task, folder, own_lane, lambda: False, [])
            # In checkout mode the files stay where they are.
            goes = task.snapshot and task.created.mode != "checkout"
            if goes and workspace.is_entered() and workspace.snapshot().strays:
                raise PrizmError(
                    f"{workspace.folder} holds a nested repository or edits in a submodule, "
                    "which its branch cannot keep.",
                    remedy="move out what you want, delete the rest, and try again.",
                )
            workspace.remove()
    Store(repo).move_to_archive(folder)
    return task
