"""`prizm plan`."""

import sys
from collections import Counter
from typing import IO, Any
lazy import termios

import click
import msgspec

from prizm.backlog.proposals import PROPOSALS, App, PlanKind
from prizm.cli.progress import say
from prizm.errors import PrizmError
from prizm.repo.repository import Repository
from prizm.text import counted, one_line, printable
lazy from prizm.cli.errands import agent_at_work, open_agent
lazy from prizm.project.config import learn_credentials
lazy from prizm.records.redaction import redact, redact_fields
lazy from prizm.runner.errand import Refused
lazy from prizm.runner.people import require_person
lazy from prizm.runner.planning import Draft, Planner

MAX_INPUT_KIB = 512


@click.command()
@click.argument("kind", type=click.Choice(PROPOSALS, case_sensitive=False))
@click.argument("request", default="")
@click.option("--from", "source", type=click.File("rb"), help="A brief or a log. - is stdin.")
@click.option("--yes", "-y", is_flag=True, help="Accept the plan without being asked.")
@click.option("--answer", default="", metavar="TEXT", help="Answer, or say what to change.")
@click.option("--accept", is_flag=True, help="Add the waiting plan to its list.")
@click.option("--here", is_flag=True, help="Print the instructions for the agent that runs this.")
@click.option("--submit", is_flag=True, help="Read that agent's plan from standard input.")
def plan(
    kind: PlanKind,
    request: str,
    source: IO[bytes] | None,
    yes: bool,
    answer: str,
    accept: bool,
    here: bool,
    submit: bool,
) -> None:
    """Have the agent write or extend a task list."""
    request = printable(f"{request}\n\n{_text(source) if source else ''}").strip()
    answer = printable(answer).strip()
    if sum(map(bool, (request or here, answer, accept, submit))) != 1:
        raise PrizmError(
            "`prizm plan` takes one of these: a request, --answer, --accept, --submit.",
            remedy=f'say what you want, as in `prizm plan {kind} "…"`, or give --from FILE.',
        )
    repo = Repository.find()
    require_person(repo, "plan")
    learn_credentials(repo.checkout)
    planner = Planner(repo, kind)
    # Logs hold keys, and what the planner quotes of them goes into a list that is committed.
    draft = planner.saved_draft() if answer or accept else Draft(redact(request))
    try:
        if here:
            say(planner.instructions(draft, here=True))
        elif accept:
            _accept(planner, draft)
        elif submit:
            planner.take(draft, redact_fields(_submitted()))
            _show(planner, draft)
            _accept(planner, draft) if yes else _say_what_next(planner, draft)
        else:
            _converse(planner, draft, answer, yes=yes)
    except Refused as fault:
        remedy = "correct it and submit again." if submit else "say what to change with --answer."
        raise PrizmError(f"The plan does not fit: {fault}", remedy=remedy) from None


def _text(source: IO[bytes]) -> str:
    content = source.read(MAX_INPUT_KIB * 1024 + 1)
    if len(content) > MAX_INPUT_KIB * 1024:
        cause = f"{source.name} is over the limit of {MAX_INPUT_KIB} KiB."
        raise PrizmError(cause, remedy="give the part that matters.")
    if b"\0" in content or content.startswith(b"%PDF"):
        raise PrizmError(f"{source.name} is not UTF-8 text.", remedy="save it as UTF-8 text.")
    return content.decode("utf-8-sig", errors="replace")


def _submitted() -> Any:
    try:
        return msgspec.json.decode(_text(sys.stdin.buffer))
    except (msgspec.DecodeError, RecursionError) as error:
        raise PrizmError(f"The plan is not JSON: {error}.", remedy="submit it again.") from None


def _converse(planner: Planner, draft: Draft, reply: str, *, yes: bool) -> None:
    run = open_agent(planner.repo)
    at_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    while True:
        if reply:
            draft.reply(reply)
        with agent_at_work(run):
            planner.ask_agent(run, draft)
        _show(planner, draft)
        is_proposal = not draft.question
        if is_proposal and (yes or not draft.proposal["tasks"]):
            break
        asking = "Add these? [y/N, or say what to change]" if is_proposal else "Your answer"
        reply = _ask(asking) if at_terminal else ""
        if is_proposal and reply.lower() in ("y", "yes"):
            break
        if not reply or (is_proposal and reply.lower() in ("n", "no")):
            _say_what_next(planner, draft)
            sys.exit(1)
    _accept(planner, draft)


def _ask(question: str) -> str:
    # A key pressed while the agent worked is no answer to what was not yet shown.
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    try:
        return printable(click.prompt(question, default="", show_default=False, err=True)).strip()
    except click.Abort:
        return ""


def _show(planner: Planner, draft: Draft) -> None:
    if draft.question:
        say(f"The planner asks:\n{draft.question}")
        return
    proposal, entries = planner.preview(draft.proposal)
    blocks = [one_line(proposal.summary)]
    if isinstance(proposal, App):
        lists = {"Brief": proposal.brief, "Decisions": proposal.decisions, "Rules": proposal.rules}
        blocks += [_bullets(f"{name}:", items) for name, items in lists.items() if items]
    for task, entry in zip(proposal.tasks, entries, strict=True):
        after = f", after {', '.join(entry['dependencies'])}" * bool(entry["dependencies"])
        heading = (
            f"{entry['id']}  {one_line(task.title)}  "
            f"({task.priority} priority, {task.complexity} complexity{after})\n"
            f"  {one_line(task.description, sys.maxsize)}"
        )
        blocks.append(_bullets(heading, task.acceptance_criteria))
    sizes = Counter(task.complexity for task in proposal.tasks)
    if sizes:
        estimate = ", ".join(f"{count} {size}" for size, count in sizes.items())
        blocks.append(f"{counted(len(entries), 'task')}. Complexity: {estimate}.")
    say("\n\n".join(filter(None, blocks)))


def _bullets(heading: str, items: list[str]) -> str:
    return "\n  - ".join([heading, *map(one_line, items)])


def _say_what_next(planner: Planner, draft: Draft) -> None:
    command = f"prizm plan {planner.kind}"
    if draft.question:
        say(f'Nothing was added yet. Go on with `{command} --answer "…"`.')
    else:
        say(f'Nothing was added yet. `{command} --accept` adds it, and `--answer "…"` revises it.')


def _accept(planner: Planner, draft: Draft) -> None:
    if draft.question:
        raise PrizmError(
            f"The planner is waiting for an answer to: {draft.question}",
            remedy=f'run `prizm plan {planner.kind} --answer "…"`.',
        )
    added, files = planner.accept(planner.preview(draft.proposal)[0])
    if files:
        tracked = planner.repo.git("ls-files", "--", files[-1])
        say(f"Wrote {' and '.join(files)}." + " Commit them before a run." * bool(tracked))
    if not added:
        say("No task to add.")
        return
    span = " to ".join(dict.fromkeys((added[0]["id"], added[-1]["id"])))
    say(f"Added {counted(len(added), 'task')} to {planner.list_name}: {span}.")
    say(f"Next: `prizm {planner.list_kind} run`.")
