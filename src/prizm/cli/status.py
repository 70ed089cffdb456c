"""`prizm status`. Scripts and agents poll it, so it imports as little as it can."""

import sys

import click
import msgspec

from prizm.backlog.overview import all_statuses
from prizm.cli.options import complete_id, json_option
from prizm.errors import PrizmError
from prizm.records.status import Status
from prizm.repo.repository import Repository
from prizm.text import counted, one_line, printable


@click.command()
@click.argument("task_id", metavar="[ID]", required=False, shell_complete=complete_id)
@json_option
def status(task_id: str | None, as_json: bool) -> None:
    """Show where tasks stand."""
    statuses = all_statuses(Repository.find(), lambda text: click.echo(printable(text), err=True))
    if task_id:
        statuses = [each for each in statuses if each.id.casefold() == task_id.casefold()]
        if not statuses:
            raise PrizmError(f"There is no task `{task_id}`.", remedy="run `prizm status`.")
    show(statuses, as_json=as_json, in_full=bool(task_id))


def show(statuses: list[Status], *, as_json: bool, in_full: bool = False) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode({"tasks": statuses}) + b"\n")
    elif in_full:
        click.echo("\n\n".join(map(describe, statuses)))
    else:
        click.echo(table(statuses) if statuses else 'No tasks yet. Start one: `prizm run "…"`.')


def describe(status: Status) -> str:
    commit = f" as {status.commit[:10]}" if status.commit else ""
    result = f" ({status.result}{commit})" if status.result else ""
    checked = {True: "final state checked", False: f"not checked: {status.downgrade_reason}"}
    tokens = status.input_tokens + status.output_tokens
    cost = f"${status.cost_usd:.2f}" if status.cost_usd else f"{tokens} tokens, no cost reported"
    details = {
        "Stage": status.stage if status.status != "completed" else None,
        "Worker": status.worker,
        "Why": status.reason,
        "Next": status.next,
        "Branch": status.branch if status.status != "completed" else None,
        "Workspace": status.workspace,
        "Reports": status.artifacts,
        "Reviewer": status.independently_checked is not None
        and checked[status.independently_checked],
        "Spent": status.turns and f"{counted(status.turns, 'turn')}, {cost}",
    }
    lines = [f"{status.id} {status.status}{result}: {status.title}"]
    for name, value in details.items():
        if value:
            lines.append(f"  {name + ':':<11}" + str(value).replace("\n", "\n" + " " * 13))
    return printable("\n".join(lines))


def table(statuses: list[Status]) -> str:
    width = max(len(each.id) for each in statuses)
    lines = []
    for each in statuses:
        where = each.commit[:10] if each.commit else each.stage or ""
        cost = f"${each.cost_usd:.2f}" if each.cost_usd else ""
        unchecked = "  (no independent review)" * (each.independently_checked is False)
        columns = f"{each.id:<{width}}  {each.status:<11}  {where:<13}  {cost:>7}"
        worker = f"  (on {each.worker})" if each.worker and each.status == "running" else ""
        lines.append(f"{columns}  {each.title}{worker}{unchecked}")
        for label, text in (("", each.reason), ("Next: ", each.next)):
            if text:
                lines.append(f"{'':<{width}}  {label}{one_line(text, 300)}")
        if each.workspace and each.status == "interrupted":
            lines.append(f"{'':<{width}}  Its work is in {each.workspace}")
    return printable("\n".join(lines))
