"""An account as Markdown, fit for a pull request: it quotes no program's output."""

import re
from collections.abc import Callable

from prizm.records.account import Account, Entry, gist
from prizm.records.markdown import literal
from prizm.text import one_line

# GitHub refuses a body of more than 65,536 characters.
PULL_REQUEST_LIMIT = 60_000


def account_markdown(account: Account, limit: int | None = None) -> str:
    """Past `limit` bytes, each section shows fewer tasks and says how many it left out."""
    most = max(map(len, (account.needs_person, account.landed, account.others)))
    while len((text := _render(account, most)).encode()) > (limit or len(text.encode())) and most:
        most = most * 4 // 5
    return text


def _render(account: Account, most: int) -> str:
    def section(heading: str, entries: list[Entry], row: Callable[[Entry], str]) -> str:
        rows = "\n".join(map(row, entries[:most]))
        if len(entries) > most:
            rows += f"\n\n{len(entries) - most} more are in `prizm report`."
        return f"{heading}{rows}" if entries else ""

    bases = literal(", ".join(account.bases))
    columns = "| Task | Commit | Checks | Cost |\n|---|---|---|--:|\n"
    parts = [
        f"## {account.headline}",
        f"Cost: **{account.cost}** ({account.effort}). {account.name} on {bases}, {account.when}.",
        account.ending and f"> {literal(gist(account.ending))}",
        section("### Needs you\n\n", account.needs_person, _stopped),
        section(f"### Landed\n\n{columns}", account.landed, _landed),
        section("### Not landed in this run\n\n", account.others, _stopped),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _stopped(entry: Entry) -> str:
    line = f"- **{literal(entry.id)}** {literal(entry.title)} ({entry.status}). "
    line += _with_commands(entry.gist)
    return f"{line}\n  - Next: {_with_commands(entry.next)}" if entry.next else line


def _landed(entry: Entry) -> str:
    task = filter(None, [f"**{literal(entry.id)}** {literal(entry.title)}", literal(entry.gist)])
    checks = [literal(entry.checks), *(f"**{literal(it)}**" for it in entry.caveats)]
    cost = f"${entry.cost_usd:.2f}" if entry.cost_usd else ""
    return f"| {'<br>'.join(task)} | {entry.commit[:10]} | {'<br>'.join(checks)} | {cost} |"


def _with_commands(text: str) -> str:
    """Keeps `code`, inside which Markdown does nothing, and makes the rest plain text."""
    parts = re.split(r"(?<![^ ])(`[^`]+`)(?!`)", one_line(text))
    return "".join(part if n % 2 else literal(part) for n, part in enumerate(parts))
