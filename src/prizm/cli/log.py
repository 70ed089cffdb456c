"""`prizm log`."""

import time

import click

from prizm.cli.options import id_argument
from prizm.lifecycle.events import TurnStarted
from prizm.lifecycle.fold import apply, replay
from prizm.records.journal import Journal
from prizm.records.store import Store
from prizm.records.story import tell
from prizm.repo.repository import Repository
from prizm.text import one_line


@click.command()
@id_argument
def log(task_id: str) -> None:
    """Show what happened in a task."""
    folder = Store(Repository.find()).find(task_id)
    history = Journal(folder.journal).events
    task, step = replay(history[:1]), None
    for event in history:
        apply(task, event)
        step = event.step if isinstance(event, TurnStarted) else step
        if text := tell(event, task, step):
            when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.at))
            click.echo(f"{when}  {one_line(text)}")
    click.echo(f"Each turn's prompt and transcript: {folder.turn(1).parent}", err=True)
