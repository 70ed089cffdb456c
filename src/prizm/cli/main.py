"""The `prizm` command. Each subcommand's module is imported only when it is the one called."""

import builtins
import errno
import gc
import io
import signal
import sys
from importlib import import_module
from keyword import iskeyword

import click

from prizm.errors import PrizmError
from prizm.text import printable

# Command name to module, in the order in which `--help` lists them.
COMMANDS = {
    "run": "running",
    "resume": "running",
    "start": "conversation",
    "next": "conversation",
    "submit": "conversation",
    "review": "by_hand",
    "test": "by_hand",
    "feature": "lists",
    "bugfix": "lists",
    "refactor": "lists",
    "plan": "plan",
    "add": "importing",
    "import": "importing",
    "status": "status",
    "log": "log",
    "diff": "log",
    "verify": "verify",
    "ui": "ui",
    "answer": "replying",
    "approve": "replying",
    "skip": "replying",
    "reset": "replying",
    "report": "report",
    "daemon": "daemon",
    "worker": "worker",
    "publish": "outward",
    "notify": "outward",
    "init": "init",
    "docs": "docs",
    "clean": "clean",
    "deploy": "deploy",
    "doctor": "doctor",
    "completion": "completion",
    "demo": "demo",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # What imports create lives to the end, and searching it for garbage delays start and exit.
        gc.disable()
        module = import_module(f"prizm.cli.{COMMANDS[cmd_name]}")
        gc.freeze()
        gc.enable()
        is_taken = iskeyword(cmd_name) or hasattr(builtins, cmd_name)
        command: click.Command = getattr(module, cmd_name + "_" * is_taken)
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prizm")
def prizm() -> None:
    """Take a requirement to a tested commit, with the coding agent you already have."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        prizm(prog_name="prizm")
    except PrizmError as error:
        click.echo(f"prizm: {printable(str(error))}", err=True)
        sys.exit(2)
    except OSError as error:
        # An agent's sandbox, such as Codex's default one, makes `.git` read-only.
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM) or not error.filename:
            raise
        remedy = "check its permissions. If this is an agent's sandbox, run the command outside it."
        denied = PrizmError(f"Cannot use {error.filename}: {error.strerror}.", remedy=remedy)
        click.echo(f"prizm: {printable(str(denied))}", err=True)
        sys.exit(2)
    finally:
        # The work is done, and a late second Ctrl-C must not change the exit status.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        gc.freeze()
