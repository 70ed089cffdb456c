"""Gives the agent a job outside any task, in a copy of the project that is then thrown away."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from prizm.agents.base import ErrandStep, Request, Turn
from prizm.agents.turns import run_turn
from prizm.clock import clock_time
from prizm.errors import PrizmError, Stopped
from prizm.files import try_lock, unlock
from prizm.gates.lanes import lane
from prizm.lifecycle import KIT
from prizm.lifecycle.replies import Brief, Reply, Usage
from prizm.processes import jobs
from prizm.project.docs.locations import RULES_FOLDER, docs_folder
from prizm.records.redaction import redact, redact_fields, redact_file
from prizm.repo.git import ask_git, git, records
from prizm.repo.push_block import without_push
from prizm.repo.repository import Repository
from prizm.repo.worktree import Worktree
from prizm.runner.people import TURN_VARIABLE
from prizm.runner.run import Run
from prizm.text import one_line


class Refused(Exception):
    """Why an answer does not count, in words for the agent."""


class ErrandFailed(PrizmError):
    """The agent was started, and no usable answer came of it."""


class Session(Struct):
    """The agent's conversation, which a later errand of the same name may continue."""

    id: str | None = None
    used: Usage = Usage()


class Errand(Struct, frozen=True, kw_only=True):
    name: str
    step: ErrandStep
    brief: Brief
    schema: dict[str, Any]
    # Everything that a new conversation must be told, and what one that goes on is told.
    prompt: str
    follow_up: str = ""
    input: dict[str, Any] = {}


def run_errand[Result](
    run: Run, errand: Errand, session: Session, judge: Callable[[Any, Path], Result]
) -> Result:
    """`judge` gets each answer and the copy. It takes what it wants, or raises `Refused`."""
    turns = run.repo.records / "errands" / errand.name
    with _copy(run.repo, errand.name, turns) as folder, lane(run.repo, folder) as own_lane:
        env = without_push(run.repo, own_lane.environment())
        env[TURN_VARIABLE] = str(run.repo.records)
        problems: list[str] = []
        for number in count(1):
            request = _request(run, errand, session, problems)
            turn = Turn(
                request=request,
                cwd=folder,
                folder=turns / str(number),
                env=env,
                used_before=session.used,
                should_stop=run.should_stop,
            )
            try:
                if reply := _take(run, turn, session):
                    return judge(redact_fields(reply.answer), folder)
            except Stopped:
                assert run.stop
                raise ErrandFailed(run.stop.cause, remedy="run it again.") from None
            except (Refused, msgspec.ValidationError) as problem:
                problems.append(one_line(redact(str(problem)), 1500))
                run.observer.notice(f"That try did not count: {problems[-1]}")
            if len(problems) >= run.config.run.max_attempts:
                break
    raise ErrandFailed(
        f"The agent gave no usable answer, so nothing was written. Its output is in {turns}.",
        remedy="run it again, or run `prizm doctor`.",
    )


def _request(run: Run, errand: Errand, session: Session, problems: list[str]) -> Request:
    parts = [errand.prompt] if session.id is None else [] if problems else [errand.follow_up]
    parts += [f"Your last try did not count: {problem}" for problem in problems[-1:]]
    agent = run.config.agent
    by_stage = agent.models.get("plan" if errand.step == "backlog" else "retrospective")
    return Request(
        step=errand.step,
        role="worker",
        session=session.id,
        model=by_stage or agent.model,
        task=errand.brief,
        prompt="\n\n".join(parts) or errand.prompt,
        schema=errand.schema,
        input=errand.input,
    )


def _take(run: Run, turn: Turn, session: Session) -> Reply | None:
    """None for a turn that is simply to be taken again."""
    run.wait_until_a_turn_may_start()
    reply = run_turn(run.agent, turn, lambda text: run.observer.notice(one_line(redact(text), 100)))
    for log in filter(Path.is_file, list(turn.folder.glob("*"))):
        redact_file(log)
    run.spend(reply.usage.cost_usd)
    session.id, session.used = reply.session or session.id, session.used + reply.usage
    if reply.error is None:
        return reply
    if run.should_stop():
        raise Stopped
    if reply.error.kind == "auth":
        cause = f"The agent cannot use its account: {reply.error.message}"
        raise ErrandFailed(cause, remedy="log in again or add credit.")
    if reply.error.kind == "rate_limit":
        run.pause_until(time.time() + reply.error.wait_seconds)
        run.observer.notice(f"Waiting for the usage limit, until {clock_time(run.paused_until)}.")
        return None
    if reply.error.kind == "session_lost":
        session.id, session.used = None, Usage()
        if turn.request.session:
            return None
    raise Refused(reply.error.message)


@contextmanager
def _copy(repo: Repository, name: str, turns: Path) -> Iterator[Path]:
    """Always the same path for one name, because some CLIs resume only where they began."""
    lock = try_lock(turns.with_suffix(".lock"))
    if lock is None:
        raise PrizmError("The same command is already running here.", remedy="wait for it.")
    copy = Worktree(repo, repo.worktrees / "errands" / name)
    try:
        # A turn outlives a command that was killed.
        for turn in turns.glob("*"):
            jobs.adopt(turn, should_stop=lambda: True)
        shutil.rmtree(turns, ignore_errors=True)
        copy.remove()
        # A clone, as a worktree would share the user's branches and stash with the agent.
        flags = ("--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin")
        repo.git("clone", *flags, str(repo.checkout), str(copy.folder))
        copy.git("remote", "remove", "origin")
        ask_git(copy.folder, "read-tree", "HEAD")
        kit = (docs_folder(repo.checkout), RULES_FOLDER, f"{KIT}/plans")
        ignored_too = records(repo.git("ls-files", "-z", "--others", "--", *kit))
        _copy_files(repo.checkout, copy.folder, ignored_too)
        yield copy.folder
    finally:
        copy.remove()
        unlock(lock)


def _copy_files(source: Path, target: Path, more: list[str]) -> None:
    """As they are now, committed or not."""
    listing = git(source, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in {*records(listing), *more}:
        path = source / name
        # Through such a link the agent could write to the original.
        if path.is_symlink() and _leads_out(name, os.readlink(path)):
            continue
        if not path.is_symlink() and (path / ".git").exists():
            _copy_files(path, target / name, [])
        elif path.is_symlink() or path.is_file():
            with suppress(OSError):
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, target / name, follow_symlinks=False)


def _leads_out(link: str, destination: str) -> bool:
    return os.path.normpath(Path(link).parent / destination).split("/")[0] in ("", "..")
