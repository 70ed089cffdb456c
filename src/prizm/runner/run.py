"""What the tasks of one run share: agent, checks, queue, money and the signal to stop."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property
from typing import Literal, Protocol

from msgspec import Struct

from prizm.agents.base import Account, Agent
from prizm.agents.registry import choose_agent
from prizm.errors import PrizmError, Stopped
from prizm.gates.checks import Checks
from prizm.lifecycle.events import AnyEvent, Authority, CheckRun, Hold, Policy
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.records.store import Store
from prizm.repo.git import own_environment
from prizm.repo.landing import finish_interrupted_landing
from prizm.repo.repository import Repository
from prizm.repo.stashes import StashGuard
from prizm.runner.queue import MergeQueue
from prizm.runner.slots import Slots


class Observer(Protocol):
    """Shows a run. Called from each task's thread."""

    def event(self, task: Task, event: AnyEvent) -> None: ...
    def activity(self, task: Task, text: str) -> None: ...
    def notice(self, text: str) -> None: ...


class Stop(Struct, frozen=True):
    """Why a run ends early."""

    word: str
    cause: str
    remedy: str = ""
    # False lets turns and checks that are under way finish, and only starts no new turn.
    at_once: bool = True


INTERRUPTED = Stop("interrupted", "The run was interrupted.")

# Shows a task's commit to the person at the terminal, and returns whether they allow it.
type Confirm = Callable[[Task, list[Hold]], bool]


class Run:
    def __init__(
        self,
        repo: Repository,
        config: Config,
        observer: Observer,
        *,
        authorised_by: Literal["flag", "list"] | None,
        confirm: Confirm | None = None,
        jobs: int = 1,
        in_conversation: bool = False,
    ) -> None:
        """Raises before anything is started if no task could succeed."""
        repo.git_version()
        if repo.worktrees.is_relative_to(repo.checkout):
            raise PrizmError(
                f"Prizm's worktrees would lie inside the checkout, in {repo.worktrees}.",
                remedy="set PRIZM_HOME to a folder outside it.",
            )
        finish_interrupted_landing(repo)
        self.repo = repo
        self.config = config
        self.observer = observer
        self.store = Store(repo)
        self.owner = repo.committer()
        self.authority = Authority(authorised_by, self.owner) if authorised_by else None
        self.confirm = confirm
        # Then the agent is needed only as the reviewer, and the commit always waits for a person.
        self.in_conversation = in_conversation
        if not in_conversation:
            self.require_agent()
        self.policy = Policy(
            config.run.max_turns_per_task,
            config.run.max_cost_per_task_usd,
            sorted({*config.run.approve, *["commit"] * in_conversation}),
            config.run.max_attempts,
        )
        self.checks = Checks(repo, config, observer.notice, jobs)
        # Notified when a slot comes free or a task lands or ends.
        self.changed = threading.Condition()
        self.slots = Slots(jobs, self.changed)
        self.stashes = StashGuard(repo)
        self.base_checks: dict[str, Future[list[CheckRun]]] = {}
        # Files that the run itself writes in the checkout.
        self.bookkeeping: list[str] = []
        self.lock = threading.Lock()
        self.spent_usd = 0.0
        self.paused_until = 0.0
        # A push or pull request was asked for and not made, so the run must not exit with 0.
        self.left_unpublished = False
        # A plain attribute, because a signal handler must not take a lock.
        self.stop: Stop | None = None
        self._queues: dict[str, MergeQueue] = {}

    @cached_property
    def agent(self) -> Agent:
        cache = self.repo.worktrees.parent / "agents"
        return choose_agent(self.config.agent, self.repo.checkout, cache)

    @cached_property
    def account(self) -> Account:
        return self.agent.account(own_environment())

    def describe_agent(self) -> str:
        detected = " (detected)" * (not self.config.agent.name)
        blind = ". It reports no cost, so only turn limits apply" * (not self.agent.reports_cost)
        return f"{self.agent.name}{detected}, billing {self.account.description}{blind}"

    def require_agent(self) -> None:
        if self.account.remedy:
            cause = f"The agent {self.agent.name} cannot run: {self.account.description}."
            raise PrizmError(cause, remedy=self.account.remedy)

    @property
    def mode(self) -> Literal["worktree", "branch"]:
        choice = os.environ.get("USE_WORKTREE", "").strip().lower()
        if not choice:
            return self.config.workspace.mode
        if choice not in ("0", "false", "1", "true"):
            raise PrizmError(f"USE_WORKTREE is `{choice}`.", remedy="set it to 0 or 1.")
        return "branch" if choice in ("0", "false") else "worktree"

    def queue(self, branch: str) -> MergeQueue:
        return self._queues.setdefault(branch, MergeQueue(self.repo, branch))

    def should_stop(self) -> bool:
        return self.stop is not None and self.stop.at_once

    def request_stop(self, stop: Stop) -> None:
        if self.stop is None or stop is INTERRUPTED:
            self.stop = stop

    def spend(self, cost_usd: float) -> None:
        with self.lock:
            self.spent_usd += cost_usd

    def pause_until(self, timestamp: float) -> None:
        with self.lock:
            self.paused_until = max(self.paused_until, timestamp, time.time() + 0.2)

    def over_budget(self) -> bool:
        budget = self.config.run.max_cost_usd
        if budget is None or self.spent_usd < budget:
            return False
        cause = f"The run has spent ${self.spent_usd:.2f} of its ${budget:g} ([run] max_cost_usd)."
        self.request_stop(Stop("budget", cause, at_once=False))
        return True

    def wait_until_a_turn_may_start(self) -> None:
        # By the wall clock, so that a limit which resets while a laptop sleeps is over on waking.
        while not self.over_budget() and self.stop is None and time.time() < self.paused_until:
            time.sleep(0.05)
        if self.stop:
            raise Stopped

    def close(self) -> None:
        for ref in self.stashes.release():
            self.observer.notice(
                "A stash entry of yours disappeared during the run. If you did not drop it "
                f"yourself, get it back with `git stash store {ref}`."
            )
