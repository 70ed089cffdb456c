"""`prizm daemon`."""

import shlex
import sys
import time
from collections import deque

import click
import msgspec

from prizm.cli.options import json_option
from prizm.cli.report import describe_run
from prizm.errors import PrizmError
from prizm.records.runs import RunRecord, read_run
from prizm.repo.repository import Repository
from prizm.runner.daemons import POLL_SECONDS, ask_to_stop, daemons, is_alive, log_of, start_daemon
from prizm.text import printable
lazy from prizm.runner.people import require_person

LISTS = ("feature", "bugfix", "refactor")
KINDS = (*LISTS, "run", "resume")

kind_argument = click.argument(
    "kind", metavar="[KIND]", type=click.Choice(KINDS, case_sensitive=False), required=False
)


class KindInEitherPlace(click.Group):
    """PrizmKit's users write `daemon feature start`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if len(args) > 1 and args[0].lower() in KINDS:
            args = [args[1], args[0], *args[2:]]
        return super().parse_args(ctx, args)


@click.group(cls=KindInEitherPlace)
def daemon() -> None:
    """Run in the background, past the terminal's closing.

    KIND is feature, bugfix or refactor for a list, or run or resume for one task.
    """


@daemon.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("arguments", metavar="[KIND] [ARGUMENTS]...", nargs=-1, type=click.UNPROCESSED)
@click.option("--env", "settings", metavar='"K=V ..."', multiple=True, help="Set variables.")
def start(arguments: tuple[str, ...], settings: tuple[str, ...]) -> None:
    """Start a run. ARGUMENTS are those of `prizm KIND run`, and KIND defaults to feature."""
    repo = _repository_for_a_person("daemon start")
    kind, rest = "feature", arguments
    if arguments and arguments[0].lower() in KINDS:
        kind, rest = arguments[0].lower(), arguments[1:]
    command = [kind, "run"] if kind in LISTS else [kind]
    run, output = start_daemon(repo, [*command, *rest], _variables(settings))
    if isinstance(run, int):
        click.echo(printable(output), nl=False, err=run != 0)
        sys.exit(run if run >= 0 else 1)
    click.echo(printable(output), nl=False, err=True)
    click.echo(f"Run {run.number} works in the background, as process {run.pid}.")
    click.echo("Follow it with `prizm daemon logs --follow`; end it with `prizm daemon stop`.")


@daemon.command()
@kind_argument
@json_option
def status(kind: str | None, as_json: bool) -> None:
    """Show the background runs that are alive, or else the last one."""
    repo = Repository.find()
    runs = _living(repo, kind) or [run for run in [next(daemons(repo, kind), None)] if run]
    if as_json:
        click.echo(msgspec.json.encode({"runs": [_as_json(repo, run) for run in runs]}))
        return
    for run in runs:
        if is_alive(repo, run):
            state = f"Process {run.pid}, writing to {log_of(repo, run)}"
        else:
            state = f"It is not running. See `prizm report {run.number}`."
        click.echo(printable(f"{describe_run(run)}\n     {state}"))
    if not runs:
        click.echo("No background run has been started. Start one with `prizm daemon start`.")


@daemon.command()
@kind_argument
@click.option("--lines", "-n", type=click.IntRange(0), default=50, show_default=True)
@click.option("--follow", "-f", is_flag=True, help="Go on until the run ends.")
def logs(kind: str | None, lines: int, follow: bool) -> None:
    """Show the end of the latest background run's output."""
    repo = Repository.find()
    run = next(iter(_living(repo, kind)), None) or next(daemons(repo, kind), None)
    if run is None or not log_of(repo, run).exists():
        raise PrizmError("There is no background run's log.", remedy="see `prizm daemon start`.")
    with log_of(repo, run).open(encoding="utf-8", errors="replace") as log:
        click.echo(printable("".join(deque(log, lines))), nl=False)
        while follow:
            # Asked first, so that the last lines are still read.
            follow = is_alive(repo, run)
            click.echo(printable(log.read()), nl=False)
            time.sleep(POLL_SECONDS)


@daemon.command()
@kind_argument
def stop(kind: str | None) -> None:
    """Stop background runs as Ctrl-C would, and wait until their work is saved."""
    repo = _repository_for_a_person("daemon stop")
    runs = _living(repo, kind)
    for run in runs:
        ask_to_stop(repo, run)
    for run in runs:
        while is_alive(repo, run):
            time.sleep(POLL_SECONDS)
        click.echo(printable(describe_run(read_run(repo, run.number))))
    stopped = "Stopped. Unfinished tasks go on from here when you run or resume them."
    click.echo(stopped if runs else "No background run is alive.")


def _living(repo: Repository, kind: str | None) -> list[RunRecord]:
    return [run for run in daemons(repo, kind) if is_alive(repo, run)]


def _as_json(repo: Repository, run: RunRecord) -> dict[str, object]:
    shown = ("number", "kind", "base", "pid", "started_at", "ended_at", "stopped_reason")
    return {name: getattr(run, name) for name in shown} | {
        "alive": is_alive(repo, run),
        "log": str(log_of(repo, run)),
        "processed": len(run.tasks),
        "landed": sum(task.landed for task in run.tasks),
        "cost_usd": round(run.spent_usd, 6),
    }


def _repository_for_a_person(action: str) -> Repository:
    repo = Repository.find()
    require_person(repo, action)
    return repo


def _variables(settings: tuple[str, ...]) -> dict[str, str]:
    try:
        pairs = [word.partition("=") for setting in settings for word in shlex.split(setting)]
    except ValueError:
        pairs = [("", "", "")]
    if not all(name.isidentifier() and equals for name, equals, _ in pairs):
        raise PrizmError("--env is not a list of NAME=VALUE.", remedy='write --env "A=1 B=2".')
    return {name: value for name, _, value in pairs}
