"""Options and arguments that several commands share."""

from contextlib import suppress

import click

from prizm.errors import PrizmError
lazy from prizm.backlog.overview import all_statuses
lazy from prizm.cli.progress import print_events_as_json
lazy from prizm.repo.repository import Repository


def complete_id(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    with suppress(PrizmError):
        found = all_statuses(Repository.find(), lambda warning: None)
        return [it.id for it in found if it.id.casefold().startswith(begun.casefold())]
    return []


def _choose_events(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        print_events_as_json()


id_argument = click.argument("task_id", metavar="ID", shell_complete=complete_id)
events_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=_choose_events,
    help="Print events as JSON Lines, for scripts.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Authorise the local commit.")
quick_option = click.option(
    "--quick", is_flag=True, help="No plan, independent review or retrospective."
)
onto_option = click.option(
    "--onto", metavar="BRANCH", help="Land on this branch, created from HEAD if it is new."
)
kind_option = click.option(
    "--kind", type=click.Choice(["feature", "bugfix", "refactor"], False), default="feature"
)
