"""Lets an agent's own conversation be a task's worker, which fetches requests and answers them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from prizm.agents.base import Request
from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.lifecycle.replies import Reply
from prizm.lifecycle.task import CONVERSATION, Task
from prizm.lifecycle.validity import is_under
from prizm.project.config import AgentName, Config
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.runner import turns
from prizm.runner.checkout_workspace import CheckoutWorkspace
from prizm.runner.driver import drive
from prizm.runner.run import Run
from prizm.runner.work import Work, working
from prizm.text import listed


class Host(Struct, frozen=True):
    """What a conversation said of itself, which is what its reviewer must be."""

    agent: AgentName | None = None
    model: str | None = None


def config_for(config: Config, folder: TaskFolder, told: Host, *, fresh: bool = False) -> Config:
    """What a conversation tells of itself is kept for its later calls."""
    path = folder.host
    before = msgspec.json.decode(path.read_bytes(), type=Host) if path.exists() else Host()
    known = Host() if fresh else before
    host = Host(told.agent or known.agent, told.model or known.model)
    if host != before:
        write_atomically(path, msgspec.json.encode(host))
    chosen = with_host(config, host)
    return replace(chosen, agent=replace(chosen.agent, model=host.model))


def with_host(config: Config, host: Host) -> Config:
    agent = config.agent
    if host.agent and host.agent != agent.name and (agent.name or not agent.command):
        agent = replace(agent, name=host.agent, command=[])
    return replace(config, agent=replace(agent, model=host.model or agent.model))


def pending_request(folder: TaskFolder, task: Task) -> Request | None:
    return turns.request_of(folder, task.launches) if task.awaits_conversation else None


def prepare(run: Run, folder: TaskFolder) -> Task:
    """Notes which edits in the checkout are the user's. A task that cannot start is dropped."""
    with working(run, folder, Journal(folder.journal)) as work:
        try:
            work.start()
            work.prepare()
        except BaseException:
            work.workspace.remove()
            run.store.move_to_archive(folder)
            raise
    return work.task


def reassign(run: Run, folder: TaskFolder, include: list[str], exclude: list[str]) -> None:
    with working(run, folder, Journal(folder.journal)) as work:
        if not isinstance(work.workspace, CheckoutWorkspace):
            raise PrizmError(
                f"{work.task.id} has a workspace of its own, so every edit there is its own.",
                remedy="leave out --include and --exclude.",
            )
        work.workspace.reassign(include=include, exclude=exclude)


def advance(run: Run, folder: TaskFolder, *, fresh: bool) -> None:
    """Does what falls to Prizm, until a turn falls to the conversation or the task stops."""
    journal = Journal(folder.journal)
    if not journal.task.awaits_conversation:
        drive(run, folder, journal)
    if fresh and journal.task.awaits_conversation and journal.task.conversation.briefed:
        with working(run, folder, journal) as work:
            turns.take_back(work)
        drive(run, folder, journal)


def submit(run: Run, folder: TaskFolder, number: int, answer: Any) -> None:
    """Raises, and records nothing, unless this is a valid answer to the pending turn."""
    with _at_turn(run, folder, number) as work:
        task = work.task
        reply = Reply(session=CONVERSATION, model=run.config.agent.model, answer=answer)
        finished = turns.outcome(work, reply)
        again = f"then run `prizm submit {task.id} --turn {number}` again."
        # A headless turn's stray edits are put back. Here they may be the user's, so they are not.
        if strays := [
            it for it in finished.put_back if not is_under(it, task.created.artifact_dir)
        ]:
            exclude = f" (or, for the user's own, run `prizm next {task.id} --exclude PATH`)"
            raise PrizmError(
                f"This step may not change {listed(strays)}.",
                remedy=f"undo those edits{exclude * (task.created.mode == 'checkout')}, {again}",
            )
        if finished.problem:
            raise PrizmError(
                f"The answer does not count: {finished.problem}.", remedy=f"put that right, {again}"
            )
        work.record(finished)


@contextmanager
def _at_turn(run: Run, folder: TaskFolder, number: int) -> Iterator[Work]:
    journal = Journal(folder.journal)
    task = journal.task
    if not task.awaits_conversation or task.launches != number:
        pending = f"turn {task.launches} is" if task.awaits_conversation else "none is"
        raise PrizmError(
            f"Turn {number} of {task.id} is not pending; {pending}.",
            remedy=f"run `prizm next {task.id}`.",
        )
    with working(run, folder, journal) as work:
        work.note(work.workspace.open())
        yield work
