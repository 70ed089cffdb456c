"""`prizm publish` and `prizm notify`: what a run does at its end, for a person to do by hand."""

import sys

import click

from prizm.cli.progress import say
from prizm.errors import PrizmError
from prizm.project.config import load_config
from prizm.records.runs import read_runs
from prizm.repo.repository import Repository
from prizm.runner.channels import URLS_VARIABLE, Message, take_channels
from prizm.runner.people import require_person
from prizm.runner.publishing import Publisher


@click.command()
@click.argument("branch", required=False)
def publish(branch: str | None) -> None:
    """Publish what a run landed and could not push.

    BRANCH defaults to that of the latest run. It needs `push = true` under [publish].
    """
    repo = Repository.find()
    require_person(repo, "publish")
    config = load_config(repo.checkout).publish
    if not config.push:
        raise PrizmError(
            "Publishing is off.", remedy="set `push = true` under [publish] in prizm.toml."
        )
    branch = branch or next((run.base for run in read_runs(repo)), None) or repo.base_branch(None)
    repo.require_tip(branch)
    publication = Publisher(repo, config, branch, lambda: False).publish()
    if publication and not publication.done:
        say(str(publication), err=True)
        sys.exit(1)
    say(str(publication or f"No finished run has left anything on `{branch}` to publish."))


@click.command()
def notify() -> None:
    """Send a test notification to every channel."""
    repo = Repository.find()
    require_person(repo, "notify")
    channels = take_channels(load_config(repo.checkout).notify, repo.checkout)
    if not channels:
        raise PrizmError(
            "No notification is set up.",
            remedy=f"set `urls` or `command` under [notify] in prizm.toml, or {URLS_VARIABLE}.",
        )
    message = Message("test", "A test from Prizm", "Notifications work.", good=True)
    failures = []
    for channel in channels:
        failures.append(failure := channel.send(message, lambda: False))
        say(f"Not sent to {channel.name}: {failure}." if failure else f"Sent to {channel.name}.")
    sys.exit(1 if any(failures) else 0)
