"""`prizm docs`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from prizm.cli.options import json_option
from prizm.cli.progress import say
from prizm.errors import PrizmError
from prizm.project.docs.advice import docs_for, guidance
from prizm.project.docs.health import Health, examine
from prizm.repo.repository import Repository
from prizm.text import counted, listed, one_line
lazy from prizm.cli.errands import agent_at_work, open_agent
lazy from prizm.runner.documenting import (
    Wanted,
    instructions,
    replaced_folder,
    to_build,
    to_update,
    write_docs,
)
lazy from prizm.runner.people import require_person

here_option = click.option(
    "--here", is_flag=True, help="Print the instructions for the agent that runs this."
)


@click.group()
def docs() -> None:
    """Check, read and write the project's memory."""


@docs.command()
@click.option("--strict", is_flag=True, help="Also fail for notes, and stale or missing docs.")
@json_option
def check(strict: bool, as_json: bool) -> None:
    """Check the docs' format, sizes and pointers, and which are out of date."""
    health = examine(Repository.find())
    if as_json:
        say(json.dumps(msgspec.to_builtins(health)))
    else:
        for problem in health.problems:
            say(f"{'error' if problem.error else 'note':8}{problem.path} {problem.message}")
        for doc, files in health.stale.items():
            say(f"stale   {doc} is older than {listed(files, 4)}")
        for module in health.missing:
            say(f"missing {module} has no doc")
        say(_tally(health))
    sys.exit(
        1
        if health.errors or (strict and (health.problems or health.stale or health.missing))
        else 0
    )


@docs.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
def show(paths: tuple[str, ...]) -> None:
    """Show the rules, traps and decisions that apply to files or folders."""
    root = Repository.find().checkout
    inside = _inside(root, paths)
    if text := guidance(root, inside, sys.maxsize).text:
        say(f"{text}\n")
    found = docs_for(root, inside)
    say("\n  ".join(["Docs that apply:", *found]) if found else "No doc applies.")


@docs.command()
@click.argument("modules", nargs=-1, metavar="[MODULE]...", type=click.Path(exists=True))
@here_option
def build(modules: tuple[str, ...], here: bool) -> None:
    """Have the agent write the docs that are missing, or these modules' afresh."""
    repo = Repository.find()
    _write(
        repo, to_build(repo.checkout, examine(repo), _inside(repo.checkout, modules or ())), here
    )


@docs.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@here_option
def update(paths: tuple[str, ...], here: bool) -> None:
    """Have the agent correct the docs that are stale or have errors: all, or those of PATH."""
    repo = Repository.find()
    health = examine(repo)
    if not health.docs:
        raise PrizmError("This project has no Prizm docs yet.", remedy="run `prizm docs build`.")
    _write(repo, to_update(repo.checkout, health, _inside(repo.checkout, paths)), here)


def _write(repo: Repository, wanted: Wanted, here: bool) -> None:
    if wanted == Wanted():
        say("Nothing to write.")
        return
    if here:
        say(instructions(repo.checkout, wanted, here=True))
        return
    require_person(repo, "docs")
    run = open_agent(repo)
    with agent_at_work(run):
        written = write_docs(run, wanted)
    say(one_line(written.summary))
    for path, (before, after) in sorted(written.edits.items()):
        say(
            f"  {'removed' if after is None else 'created' if before is None else 'updated'} {path}"
        )
    if any(before for before, _ in written.edits.values()):
        say(f"The earlier versions are in {os.path.relpath(replaced_folder(repo))}.")
    if written.edits and repo.git("ls-files", "--", *written.edits):
        say("Commit them: tasks read tracked docs from the last commit.")
    say(_tally(examine(repo)))


def _tally(health: Health) -> str:
    figures = (
        f"{counted(len(health.docs), 'doc')}: {counted(len(health.errors), 'error')}, "
        f"{len(health.stale)} stale, {len(health.missing)} missing."
    )
    commands = ["`prizm docs update`"] if health.errors or health.stale else []
    commands += ["`prizm docs build`"] if health.missing or not health.docs else []
    return f"{figures} Next: {' and '.join(commands)}." if commands else figures


def _inside(root: Path, paths: Sequence[str]) -> list[str]:
    """As typed in the current folder, to paths in the repository. They need not exist yet."""
    found = [os.path.relpath(os.path.realpath(path), root) for path in paths]
    for typed, path in zip(paths, found, strict=True):
        if path.split("/")[0] == "..":
            raise PrizmError(f"{typed} is outside the project.", remedy=f"give a path in {root}.")
    return found
