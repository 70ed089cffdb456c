"""`prizm worker`."""

import re
import sys
from contextlib import closing
from importlib.util import find_spec

import click

from prizm.cli.lists import MAX_JOBS
from prizm.errors import PrizmError
from prizm.repo.repository import Repository
lazy from prizm.cli.progress import Progress, say
lazy from prizm.cli.signals import stopping_on_signals
lazy from prizm.cluster.roll import name_of
lazy from prizm.cluster.worker import work_for
lazy from prizm.project.config import load_config
lazy from prizm.runner.people import require_person
lazy from prizm.runner.run import Run


@click.command()
@click.option("--cluster", "address", metavar="HOST:PORT", required=True, help="Temporal's server.")
@click.option(
    "--jobs", "-j", type=click.IntRange(1, MAX_JOBS), help="Agents at once.  [default: 4]"
)
@click.option("--name", help="As `prizm status` shows it.  [default: from the host's name]")
def worker(address: str, jobs: int | None, name: str | None) -> None:
    """Take tasks and checks from list runs on other machines, until stopped."""
    repo = Repository.find()
    require_cluster_extra()
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,59}", name, re.ASCII):
        raise PrizmError(
            f"`{name}` cannot be a worker's name.",
            remedy="use up to 60 letters, digits, dots and hyphens.",
        )
    require_person(repo, "worker")
    config = load_config(repo.checkout)
    machine = Run(repo, config, Progress(), authorised_by=None, jobs=jobs or config.run.jobs)
    say(f"Agent: {machine.describe_agent()}.", err=True)
    with stopping_on_signals(machine), closing(machine):
        failure = work_for(machine, address, name or name_of(repo))
    if failure:
        say(f"prizm: {failure}", err=True)
        sys.exit(1)


def require_cluster_extra() -> None:
    if not find_spec("temporalio"):
        raise PrizmError(
            "A cluster needs Prizm's `cluster` extra, which is not installed.",
            remedy='in your clone of Prizm, run `pip install ".[cluster]"`.',
        )
