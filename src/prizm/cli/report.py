"""`prizm report`."""

import sys
import time
from itertools import islice
from pathlib import Path
lazy import webbrowser

import click

from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.records.account import account_of, spending
from prizm.records.account_markdown import account_markdown
from prizm.records.runs import RunRecord, read_run, read_runs
from prizm.repo.repository import Repository
from prizm.text import counted, printable
lazy from prizm.records.account_html import account_html


@click.command()
@click.argument("numbers", metavar="[RUN]...", type=int, nargs=-1)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write: Markdown if it ends in .md, and - for stdout.",
)
@click.option("--open", "then_open", is_flag=True, help="Open it in the browser.")
@click.option("--list", "as_list", is_flag=True, help="List the runs and their numbers.")
def report(
    numbers: tuple[int, ...], markdown: bool, output: Path | None, then_open: bool, as_list: bool
) -> None:
    """Write a run's account as one HTML file.

    It says what landed, what needs you and what it cost: for the latest run that worked on a
    task, or for the runs given, taken together.
    """
    repo = Repository.find()
    runs = [read_run(repo, number) for number in set(numbers)] or _latest(repo, as_list)
    if not runs:
        raise PrizmError("Nothing has run here yet.", remedy='start with `prizm run "…"`.')
    if as_list:
        click.echo(printable("\n".join(map(describe_run, runs))))
        return
    account = account_of(repo, runs)
    if markdown or (output and output.suffix.lower() in (".md", ".markdown")):
        text, output = account_markdown(account), output or Path("-")
    else:
        # Not in the checkout, where it would be an untracked file.
        name = "-".join(str(run.number) for run in account.runs[:20])
        text, output = account_html(account), output or repo.records / f"reports/run-{name}.html"
    if output == Path("-"):
        sys.stdout.buffer.write(text.encode())
        return
    try:
        write_atomically(output.resolve(), text.encode())
    except OSError as error:
        cause = f"{output} cannot be written: {error.strerror}."
        raise PrizmError(cause, remedy="choose another place with --output.") from None
    click.echo(f"{account.name}: {account.headline}. Cost: {account.cost}.", err=True)
    click.echo(output)
    if then_open:
        webbrowser.open(output.resolve().as_uri())


def describe_run(run: RunRecord) -> str:
    landed = f"{sum(task.landed for task in run.tasks)} of {counted(len(run.tasks), 'task')} landed"
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started_at))
    columns = f"{run.number:>3}  {started}  {run.kind:<8}  {run.stopped_reason:<11}"
    return f"{columns}  {landed} on {run.base}, cost {spending(run.tasks)}"


def _latest(repo: Repository, every: bool) -> list[RunRecord]:
    if every:
        return list(read_runs(repo))
    # Running a list again only to see that nothing is left must not hide the night's account.
    worked = (run for run in read_runs(repo) if run.tasks or not run.ended_at)
    return list(islice(worked, 1)) or list(islice(read_runs(repo), 1))
