"""`prizm answer`, `approve`, `skip` and `reset`."""

import click

from prizm.cli.options import id_argument
from prizm.cli.progress import say
from prizm.lifecycle.task import CONVERSATION, Task
from prizm.project.config import load_config
from prizm.repo.repository import Repository
from prizm.runner import people
from prizm.runner.resetting import refuse_if_replaced, reset_task, skip_task


@click.command()
@id_argument
@click.argument("text")
def answer(task_id: str, text: str) -> None:
    """Answer a task's question, or send it back with a note."""
    task = people.answer(
        _repository_of(task_id, "answer"), task_id, text.encode(errors="replace").decode()
    )
    say(f"Recorded. {_way_on(task)}")


@click.command()
@id_argument
def approve(task_id: str) -> None:
    """Approve what a task is held for."""
    task = people.approve(_repository_of(task_id, "approve"), task_id)
    assert task.halt
    say(f"Approved: {'; '.join(hold.reason for hold in task.halt.holds)}.")
    say(_way_on(task))


def _repository_of(task_id: str, action: str) -> Repository:
    repo = Repository.find()
    people.require_person(repo, action)
    refuse_if_replaced(repo, task_id)
    return repo


def _way_on(task: Task) -> str:
    return f"Go on with `prizm {'next' if task.agent == CONVERSATION else 'resume'} {task.id}`."


@click.command()
@id_argument
def skip(task_id: str) -> None:
    """Leave a task, and what depends on it, out of runs. Its work is kept."""
    say(skip_task(Repository.find(), task_id))


@click.command()
@id_argument
def reset(task_id: str) -> None:
    """Make a task runnable afresh. Its earlier work stays in git."""
    repo = Repository.find()
    people.require_person(repo, "reset")
    say(reset_task(repo, load_config(repo.checkout), task_id))
