"""Options and arguments that several commands share."""

import click

id_argument = click.argument("task_id", metavar="ID")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON for scripts.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Authorise the local commit.")
quick_option = click.option(
    "--quick", is_flag=True, help="No plan, independent review or retrospective."
)
onto_option = click.option(
    "--onto", metavar="BRANCH", help="Land on this branch, created from HEAD if it is new."
)
