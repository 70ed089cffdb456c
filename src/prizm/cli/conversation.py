"""`prizm start`, `next` and `submit`: the lifecycle, driven from inside an agent's conversation."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click
import msgspec

from prizm.agents.command import as_sent
from prizm.cli.options import json_option, kind_option, quick_option
from prizm.cli.progress import say
from prizm.cli.results import closing_words, read_requirement
from prizm.cli.signals import stopping_on_signals
from prizm.cli.status import describe
from prizm.errors import PrizmError
from prizm.lifecycle.events import AnyEvent
from prizm.lifecycle.replies import Kind
from prizm.lifecycle.task import Task
from prizm.processes.detaching import detach, wait_for_lock
from prizm.project.config import AgentName, load_config
from prizm.records.journal import Journal
from prizm.records.status import read_status, read_statuses
from prizm.records.store import Store, TaskFolder
from prizm.repo.repository import Repository
from prizm.runner import conversation
from prizm.runner.conversation import Host
from prizm.runner.creation import create_in_checkout
from prizm.runner.people import require_person
from prizm.runner.resetting import write_back
from prizm.runner.run import Run

# Hosts end a tool call after a minute or two.
WAIT_SECONDS = 50
MAX_ANSWER_BYTES = 2**20
# What each host sets for the commands that it runs.
HOST_VARIABLES: dict[str, AgentName] = {
    "CODEX_THREAD_ID": "codex",
    "GEMINI_CLI": "gemini",
    "OPENCODE": "opencode",
    "CLAUDECODE": "claude",
}

optional_id = click.argument("task_id", metavar="[ID]", required=False)


def host_options(command: Callable[..., None]) -> Callable[..., None]:
    names = click.Choice([it for it in get_args(AgentName) if it != "command"], False)
    model_help = "This conversation's model. Without it there is no independent review."
    command = click.option("--model", metavar="NAME", help=model_help)(command)
    return click.option("--agent", type=names, help="This conversation's agent.")(command)


@click.command()
@click.argument("requirement")
@kind_option
@quick_option
@host_options
@click.option("--with-edits", is_flag=True, help="Make your uncommitted edits part of the task.")
def start(
    requirement: str,
    kind: Kind,
    quick: bool,
    agent: AgentName | None,
    model: str | None,
    with_edits: bool,
) -> None:
    """Start a task in this checkout, for the conversation that you are in."""
    repo = Repository.find()
    require_person(repo, "start")
    load_config(repo.checkout)
    description = read_requirement(requirement)
    folder = create_in_checkout(
        repo, description, kind, quick=quick, goal="commit", adopts_edits=with_edits
    )
    begin(repo, folder, Host(agent, model))


def begin(repo: Repository, folder: TaskFolder, host: Host) -> None:
    """At once, so that every edit from here on counts as the task's."""
    with folder.claimed():
        task = conversation.prepare(_run(repo, folder, host), folder)
    say(f"Started {task.id}: {task.created.brief.title}\nNext: run `prizm next {task.id}`.")


@click.command("next")
@optional_id
@json_option
@host_options
@click.option("--fresh", is_flag=True, help="This conversation has not seen the task: brief it.")
@click.option("--include", multiple=True, metavar="PATH", help="Your edits here are the task's.")
@click.option("--exclude", multiple=True, metavar="PATH", help="All edits here are yours.")
@click.option("--wait", type=click.FloatRange(0), default=WAIT_SECONDS, help="Seconds, at most.")
def next_(
    task_id: str | None,
    as_json: bool,
    agent: AgentName | None,
    model: str | None,
    fresh: bool,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    wait: float,
) -> None:
    """Do what falls to Prizm, then print the pending request."""
    repo = Repository.find()
    require_person(repo, "next")
    folder = _find(repo, task_id)
    run = _run(repo, folder, Host(agent, model), fresh=fresh)
    if include or exclude:
        with folder.claimed():
            conversation.reassign(run, folder, _inside(repo, include), _inside(repo, exclude))
    _go_on(run, folder, as_json=as_json, fresh=fresh, wait=wait)


@click.command()
@optional_id
@click.option("--turn", type=int, required=True, metavar="N", help="As `prizm next` gave it.")
@click.option("--next", "then_next", is_flag=True, help="Then do as `prizm next` does.")
def submit(task_id: str | None, turn: int, then_next: bool) -> None:
    """Hand in the pending turn's answer: a JSON object on standard input."""
    repo = Repository.find()
    require_person(repo, "submit")
    folder = _find(repo, task_id)
    run, answer = _run(repo, folder, Host()), _read_answer()
    with folder.claimed():
        conversation.submit(run, folder, turn, answer)
    if then_next:
        _go_on(run, folder, as_json=False, fresh=False, wait=WAIT_SECONDS)
    else:
        say(f"Recorded. Next: run `prizm next {folder.path.name}`.")


def _read_answer() -> Any:
    written = sys.stdin.buffer.read(MAX_ANSWER_BYTES + 1)
    try:
        if len(written) > MAX_ANSWER_BYTES:
            raise ValueError(f"it is over the limit of {MAX_ANSWER_BYTES >> 20} MiB")
        return json.loads(written)
    except (ValueError, RecursionError) as error:
        cause = f"The answer is not usable JSON: {error}."
        raise PrizmError(cause, remedy="send the answer object on standard input.") from None


def _go_on(run: Run, folder: TaskFolder, *, as_json: bool, fresh: bool, wait: float) -> None:
    # A stop that came after the last call returned is told before anything is tried again.
    untold = folder.path / "untold"
    task = Journal(folder.journal).task
    must_tell = untold.exists() and task.halt and not task.attended
    if not (must_tell or task.cleaned_up or (task.awaits_conversation and not fresh)):

        def advance() -> None:
            with stopping_on_signals(run):
                conversation.advance(run, folder, fresh=fresh)

        detach(advance, folder.lock, folder.path / "background.log")
    if busy := not wait_for_lock(folder.lock, wait):
        untold.touch()
    else:
        untold.unlink(missing_ok=True)
    _tell(run, folder, as_json=as_json, busy=busy)


def _tell(run: Run, folder: TaskFolder, *, as_json: bool, busy: bool) -> None:
    task, status = Journal(folder.journal).task, read_status(run.store, folder.path.name)
    assert status
    if not busy and (request := conversation.pending_request(folder, task)):
        if as_json:
            click.echo(json.dumps(msgspec.to_builtins({**as_sent(request), "turn": task.launches})))
        else:
            schema = json.dumps(request.schema, separators=(",", ":"))
            command = f"prizm submit {task.id} --turn {task.launches} --next"
            say(f"{request.prompt.rstrip()}\n\nSend your answer to `{command}`, as JSON: {schema}")
        return
    if busy:
        status.status, status.reason, status.next = "running", None, "run `prizm next` again."
    elif status.status in ("running", "pending"):
        log = folder.path / "background.log"
        status.status, status.reason = "interrupted", f"Prizm's own work ended early: see {log}"
    preview = None if busy else closing_words(run, folder)
    if status.source and not busy:
        write_back(run.repo, status)
    if as_json:
        told = {"step": None, **msgspec.to_builtins(status), "preview": preview}
        click.echo(json.dumps(told))
    else:
        say("\n".join(filter(None, (describe(status), preview))))


def _run(repo: Repository, folder: TaskFolder, told: Host, *, fresh: bool = False) -> Run:
    config = load_config(repo.checkout)
    if not told.agent and config.agent.name != "command":
        found = (name for variable, name in HOST_VARIABLES.items() if variable in os.environ)
        told = Host(next(found, None), told.model)
    config = conversation.config_for(config, folder, told, fresh=fresh)
    return Run(repo, config, Silence(), authorised_by=None, in_conversation=True)


class Silence:
    """Whatever is printed costs the conversation tokens, and `prizm log` has it all."""

    def event(self, task: Task, event: AnyEvent) -> None: ...
    def activity(self, task: Task, text: str) -> None: ...
    def notice(self, text: str) -> None: ...


def _find(repo: Repository, task_id: str | None) -> TaskFolder:
    store = Store(repo)
    if task_id:
        return store.find(task_id)
    known = [it for it in read_statuses(store) if it.in_conversation]
    if not known:
        raise PrizmError(
            "No conversation has a task here.",
            remedy='run `prizm start "REQUIREMENT"`, or name a task to take over.',
        )
    unfinished = [it for it in known if it.status not in ("completed", "skipped")]
    folders = (store.folder(it.id) for it in unfinished or known)
    return max(folders, key=lambda folder: folder.journal.stat().st_mtime)


def _inside(repo: Repository, paths: tuple[str, ...]) -> list[str]:
    return [repo.relative(Path(path)) for path in paths]
