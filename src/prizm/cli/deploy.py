"""`prizm deploy`, and its `status`, `rollback`, `restart`, `history`, `logs` and `discover`."""

import json
import select
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
lazy import termios

import click
lazy import msgspec

from prizm.cli.options import json_option
from prizm.errors import PrizmError, Stopped
lazy from prizm.cli.progress import say
lazy from prizm.cli.signals import calling_on_signals
lazy from prizm.deploy.discovery import propose
lazy from prizm.deploy.masking import mask
lazy from prizm.deploy.operations import Deployment, Ending, Incomplete
lazy from prizm.deploy.status import describe_entry, describe_outcome, describe_status, status_of
lazy from prizm.project.config import load_config
lazy from prizm.repo.repository import Repository
lazy from prizm.runner.people import require_person

# No target can have this name.
DEFAULT_COMMAND = "[TARGET]"

target_argument = click.argument("target", required=False)
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask. Never for production.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Only show the plan.")


class DeployGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, *ctx.help_option_names):
            args = [DEFAULT_COMMAND, *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        return "" if name == DEFAULT_COMMAND else name, command, rest


@click.group(cls=DeployGroup, options_metavar="", subcommand_metavar="[COMMAND] [TARGET] [OPTIONS]")
def deploy() -> None:
    """Deploy a checked commit, with a health check and a way back."""


@deploy.command(DEFAULT_COMMAND, short_help="Deploy. Takes --commit REV, --dry-run and --yes.")
@target_argument
@click.option("--commit", "revision", metavar="REV", default="HEAD", help="Instead of HEAD.")
@dry_run_option
@yes_option
def release(target: str | None, revision: str, dry_run: bool, yes: bool) -> None:
    """Show the plan, run the checks, and deploy on confirmation."""
    terminal = Terminal(yes, dry_run)
    with _opened(target) as deployment:
        _change(deployment, terminal, lambda: deployment.deploy(revision, terminal))


@deploy.command()
@target_argument
@click.option("--to", "wanted", metavar="RELEASE", help="Instead of the one before the live one.")
@dry_run_option
@yes_option
def rollback(target: str | None, wanted: str | None, dry_run: bool, yes: bool) -> None:
    """Go back to an earlier release, or undo an unfinished switch."""
    terminal = Terminal(yes, dry_run)
    with _opened(target) as deployment:
        _change(deployment, terminal, lambda: deployment.roll_back(wanted, terminal))


@deploy.command()
@target_argument
@dry_run_option
@yes_option
def restart(target: str | None, dry_run: bool, yes: bool) -> None:
    """Stop the live release, start it again and check its health."""
    terminal = Terminal(yes, dry_run)
    with _opened(target) as deployment:
        _change(deployment, terminal, lambda: deployment.restart(terminal))


@deploy.command()
@target_argument
@json_option
def status(target: str | None, as_json: bool) -> None:
    """Show the live release and check its health. Exits 1 unless all is well."""
    with _opened(target) as deployment:
        found = status_of(deployment.site)
    say(_json(found) if as_json else describe_status(found))
    sys.exit(0 if found.healthy and not found.unfinished else 1)


@deploy.command()
@target_argument
@json_option
def history(target: str | None, as_json: bool) -> None:
    """List the deploys and rollbacks, oldest first."""
    with _opened(target) as deployment:
        entries = deployment.site.read_state().history
    lines = "\n".join(map(describe_entry, entries)) or "Nothing was deployed yet."
    say(_json({"history": entries}) if as_json else lines)


@deploy.command()
@target_argument
def logs(target: str | None) -> None:
    """Show the latest output of the live release's `start`."""
    with _opened(target) as deployment:
        if (live := deployment.site.read_state().live_release) is None:
            raise PrizmError("No release is live.", remedy="see `prizm deploy history`.")
        say(deployment.site.log(live).rstrip())


@deploy.command()
def discover() -> None:
    """Propose [deploy] sections for prizm.toml. Changes nothing."""
    say("\n\n".join(each.as_toml() for each in propose(Repository.find().checkout)))
    say("\nAdd the one that you want to prizm.toml, then run `prizm deploy`.", err=True)


class Terminal:
    def __init__(self, yes: bool, dry_run: bool) -> None:
        self.authorised = yes
        self.attended = not yes and sys.stdin.isatty() and sys.stderr.isatty()
        self.dry_run = dry_run
        self.signals = 0
        self.has_acknowledged = False

    def show_plan(self, plan: str) -> None:
        # The person who is asked must see it, wherever stdout goes.
        say(plan, err=self.attended and not self.dry_run)

    def tell(self, text: str) -> None:
        say(text, err=True)

    def interrupts(self) -> int:
        if self.signals and not self.has_acknowledged:
            self.has_acknowledged = True
            self.tell(
                "Stopping. A switch under way is undone; Ctrl-C again cuts its command short."
            )
        return self.signals

    def note_signal(self) -> None:
        self.signals += 1

    def confirms(self, question: str, answers: tuple[str, ...]) -> bool:
        # A key pressed during the checks is no answer.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        print(f"{question} ", end="", file=sys.stderr, flush=True)
        while not self.signals:
            if select.select([sys.stdin], [], [], 0.1)[0]:
                return sys.stdin.readline().strip().lower() in answers
        return False


@contextmanager
def _opened(target: str | None) -> Iterator[Deployment]:
    repo = Repository.find()
    # Also for looking, which logs in to the server and runs the health command.
    require_person(repo, "deploy")
    with tempfile.TemporaryDirectory(prefix="prizm-deploy-") as scratch:
        deployment = Deployment(repo, load_config(repo.checkout), target, Path(scratch))
        try:
            yield deployment
        except PrizmError as error:
            raise PrizmError(mask(error.cause), remedy=error.remedy) from None


def _change(deployment: Deployment, terminal: Terminal, act: Callable[[], Ending | None]) -> None:
    try:
        with calling_on_signals(terminal.note_signal):
            ending = act()
    except Stopped:
        say("Nothing was changed.", err=True)
        sys.exit(1)
    except Incomplete as error:
        say(f"prizm: {mask(str(error))}", err=True)
        sys.exit(1)
    if ending is None:
        return
    say(describe_outcome(ending.entry))
    if ending.entry.outcome == "stranded" and ending.has_way_back:
        say(
            "THE SERVICE MAY BE DOWN.\nNext: remove the cause and run "
            f"`prizm deploy rollback {deployment.name}`, or deploy a commit that works.",
            err=True,
        )
    elif ending.entry.outcome == "stranded":
        say("There was no earlier release to go back to.\nNext: deploy a fix.", err=True)
    sys.exit(0 if ending.succeeded else 1)


def _json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2)
