"""`prizm run` and `prizm resume`."""

import sys

import click

from prizm.cli.options import (
    events_option,
    id_argument,
    kind_option,
    onto_option,
    quick_option,
    yes_option,
)
from prizm.cli.progress import emit, say
from prizm.cli.results import closing_words, read_requirement
from prizm.cli.session import open_run
from prizm.cli.status import describe
from prizm.lifecycle.replies import Brief, Kind
from prizm.lifecycle.task import Task
from prizm.project.config import load_config
from prizm.records.journal import Journal
from prizm.records.status import read_status
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.runner.creation import create_task, settle_base, title_of
from prizm.runner.driver import drive
from prizm.runner.people import require_person
from prizm.runner.recording import recorded
from prizm.runner.resetting import refuse_if_replaced, write_back
from prizm.runner.run import Run


@click.command()
@click.argument("requirement")
@kind_option
@quick_option
@yes_option
@onto_option
@events_option
@click.option("--model", metavar="NAME", help="The model for every turn of this task.")
def run(
    requirement: str, kind: Kind, quick: bool, yes: bool, onto: str | None, model: str | None
) -> None:
    """Take one requirement to a tested commit.

    With - as REQUIREMENT, it is read from standard input.
    """
    description = read_requirement(requirement)
    task = run_requirement(
        Repository.find(), description, kind=kind, quick=quick, yes=yes, onto=onto, model=model
    )
    sys.exit(0 if task.landed else 1)


def run_requirement(
    repo: Repository,
    description: str,
    *,
    yes: bool,
    kind: Kind = "feature",
    quick: bool = False,
    onto: str | None = None,
    model: str | None = None,
) -> Task:
    config = load_config(repo.checkout)
    title = title_of(description)
    repo.base_branch(onto)
    with open_run(repo, config, "flag" if yes else None) as session:
        base = settle_base(session, onto)
        folder = session.store.folder(session.store.allocate_id())
        with recorded(session, "run", base, onto), folder.claimed():
            brief = Brief(folder.path.name, kind, title, description.strip())
            journal = create_task(session, folder, brief, base, quick=quick, model=model)
            task = drive(session, folder, journal)
    show_result(session, task)
    return task


@click.command()
@id_argument
@yes_option
@events_option
def resume(task_id: str, yes: bool) -> None:
    """Continue a task from its last finished turn."""
    repo = Repository.find()
    # Before the claim, whose refusal would tell an agent to stop the run that it is part of.
    require_person(repo, "resume")
    refuse_if_replaced(repo, task_id)
    folder = Store(repo).find(task_id)
    config = load_config(repo.checkout)
    with folder.claimed(), open_run(repo, config, "flag" if yes else None) as session:
        journal = Journal(folder.journal)
        with recorded(session, "resume", journal.task.created.base_branch):
            task = drive(session, folder, journal)
    show_result(session, task)
    sys.exit(0 if task.landed or task.cleaned_up else 1)


def show_result(session: Run, task: Task) -> None:
    status = read_status(session.store, task.id)
    assert status
    say(describe(status))
    emit("Summary", tasks=[status], completed=bool(task.landed), cost_usd=session.spent_usd)
    if status.source:
        write_back(session.repo, status)
    # A person at the terminal has seen the preview already.
    previewed = session.confirm and task.created.goal == "commit"
    if not previewed and (words := closing_words(session, session.store.folder(task.id))):
        say(words)
    if session.left_unpublished:
        sys.exit(1)
