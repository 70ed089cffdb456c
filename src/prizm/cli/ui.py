"""`prizm ui`."""

import os
import sys
from importlib.util import find_spec

import click

from prizm.cli.progress import say
from prizm.errors import PrizmError
from prizm.repo.repository import Repository
lazy from prizm.project.config import learn_credentials
lazy from prizm.runner.people import require_person
lazy from prizm.web.server import Dashboard


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="[default: any free port]")
@click.option("--no-open", is_flag=True, help="Only print the address.")
def ui(port: int | None, no_open: bool) -> None:
    """Watch and steer tasks in your browser."""
    repo = Repository.find()
    require_person(repo, "ui")
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise PrizmError(
            "The dashboard needs Prizm's `ui` extra, which is not installed.",
            remedy='in your clone of Prizm, run `pip install ".[ui]"`.',
        )
    learn_credentials(repo.checkout)
    dashboard = Dashboard(repo, port or 0)
    say(dashboard.address)
    say("Whoever has this address can approve tasks. Stop with Ctrl-C.", err=True)
    # Without a screen, a text browser would take over the terminal.
    screen = sys.platform == "darwin" or os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")
    if screen and sys.stdout.isatty() and not no_open:
        click.launch(dashboard.address_for_one_use)
    dashboard.serve()
