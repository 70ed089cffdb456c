"""`prizm log` and `prizm diff`."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from prizm.cli.options import id_argument
from prizm.files import is_locked
from prizm.project.config import learn_credentials
from prizm.records import transcript
from prizm.records.change import patch_of
from prizm.records.history import moments
from prizm.records.journal import Journal
from prizm.records.store import Store, TaskFolder
from prizm.repo.repository import Repository
from prizm.text import one_line, visible

POLL_SECONDS = 0.2
PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@id_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the task lands or stops.")
def log(task_id: str, follow: bool) -> None:
    """Show what happened in a task."""
    repo = Repository.find()
    learn_credentials(repo.checkout)
    folder = Store(repo).find(task_id)
    journal = Journal(folder.journal)
    _print_events(journal, after=0)
    if follow:
        with suppress(KeyboardInterrupt, FileNotFoundError):
            _follow(folder, journal)
    click.echo(f"Each turn's prompt and transcript: {folder.turn(1).parent}", err=True)


def _print_events(journal: Journal, after: int) -> None:
    for moment in moments(journal.events):
        if moment.seq > after:
            _print(moment.at, moment.text)


def _print(at: float, text: str) -> None:
    click.echo(f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(at))}  {one_line(text)}")


def _follow(folder: TaskFolder, journal: Journal) -> None:
    positions: dict[Path, int] = {}
    while True:
        # Asked first, so that the events which a run writes last are still printed.
        running = is_locked(folder.lock)
        if turn := journal.task.open_turn:
            output = folder.turn(turn.number) / "stdout"
            positions[output] = _print_output(output, positions.get(output, 0))
        if folder.journal.stat().st_size != journal.size:
            seen, journal = journal.task.seq, Journal(folder.journal)
            _print_events(journal, after=seen)
        if not running:
            return
        time.sleep(POLL_SECONDS)


def _print_output(path: Path, position: int) -> int:
    """Returns where to go on. What came faster than anyone could read is passed over."""
    try:
        with path.open("rb") as file:
            start = max(position, file.seek(0, os.SEEK_END) - transcript.PAGE_BYTES)
            file.seek(start)
            new = file.read(transcript.PAGE_BYTES)
    except FileNotFoundError:
        return position
    whole_lines = new[: new.rfind(b"\n") + 1]
    shown = whole_lines if start == position else whole_lines.partition(b"\n")[2]
    for entry in transcript.entries(shown):
        for line in filter(str.strip, [entry.gist] if entry.kind else entry.text.split("\n")):
            _print(time.time(), f"> {line[:300]}")
    return start + len(whole_lines)


@click.command()
@id_argument
@click.option("--stat", is_flag=True, help="Only the files, and how much each changed.")
def diff(task_id: str, stat: bool) -> None:
    """Show a task's change, landed or not."""
    repo = Repository.find()
    task = Journal(Store(repo).find(task_id).journal).task
    at_terminal = sys.stdout.isatty()
    form = "--stat" if stat else "--patch" if at_terminal else "--binary"
    patch = patch_of(repo, task, form)
    if not patch:
        click.echo(f"{task.id} has changed nothing yet.", err=True)
    elif not at_terminal:
        # Byte for byte, so that `git apply` takes it.
        click.echo(patch, nl=False)
    else:
        lines = patch.decode(errors="replace").removesuffix("\n").split("\n")
        shown = (visible(line.removesuffix("\r")) for line in lines)
        if not os.environ.get("NO_COLOR"):
            shown = (_coloured(line) for line in shown)
        click.echo_via_pager("\n".join(shown))


def _coloured(line: str) -> str:
    return click.style(line, fg=PATCH_COLOURS.get(line[:1]), bold=line.startswith("diff ") or None)
