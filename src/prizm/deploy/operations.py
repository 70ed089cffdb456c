"""Deploy, roll back and restart: who may, in which order, and what is asked first."""

import getpass
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from prizm.deploy import content
from prizm.deploy.health import SHORT_COMMIT
from prizm.deploy.hosts import HostLost, busy, host_of
from prizm.deploy.masking import mask
from prizm.deploy.plan import describe_plan, describe_release
from prizm.deploy.site import Site, StepFailed
from prizm.deploy.state import Action, Entry, Outcome, Release, State
from prizm.deploy.status import describe_outcome
from prizm.deploy.switching import Switch
from prizm.deploy.targets import choose_target
from prizm.errors import PrizmError, Stopped
from prizm.gates.checks import is_red
from prizm.project.config import Config
from prizm.records.redaction import learn_secret_files
from prizm.repo.git import ask_git
from prizm.repo.repository import Repository
from prizm.text import one_line

CONNECTION_LOST = "the connection was lost"


class Operator(Protocol):
    """Whoever started the command."""

    # A person at a terminal, who will be asked.
    attended: bool
    # Passed `--yes`.
    authorised: bool
    dry_run: bool

    def show_plan(self, plan: str) -> None: ...
    def tell(self, text: str) -> None: ...
    def confirms(self, question: str, answers: tuple[str, ...]) -> bool: ...
    def interrupts(self) -> int: ...


class Incomplete(PrizmError):
    """The work was begun, so this is no fault of usage."""


class Ending(Struct, frozen=True):
    entry: Entry
    succeeded: bool
    has_way_back: bool


class Deployment:
    def __init__(self, repo: Repository, config: Config, name: str | None, scratch: Path) -> None:
        self.repo = repo
        self.config = config
        self.name, self.target = choose_target(config, name)
        host = host_of(repo, self.name, self.target, scratch)
        self.site = Site(self.name, host)
        learn_secret_files(repo.checkout, self.target.copy)

    def deploy(self, revision: str, operator: Operator) -> Ending | None:
        """None after a dry run. Raises `Stopped` if it was declined before anything changed."""
        commit = content.resolve_commit(self.repo, revision)
        content.require_copies(self.repo, self.target, commit)
        state = self._look(operator)
        subject = self.repo.git("log", "-1", "--no-show-signature", "--format=%s", commit)
        release = Release(
            f"r{state.count + 1}-{commit[:SHORT_COMMIT]}",
            commit,
            one_line(mask(subject), 72),
            self.target,
            state.free_port(self.target),
            state.live,
        )
        if not self._show(operator, state, release, content.uncommitted(self.repo)):
            return None
        checks = self._check(commit, operator)
        archive = content.pack(self.repo, self.target, commit, self.site.host.scratch)
        self._confirm(operator, state, f"Deploy {commit[:SHORT_COMMIT]} to {self.name}?")
        with self._switching(state, operator) as switch:
            # Even if that fails: a new release may be the only way out.
            switch.settle()
            state.count += 1
            switch.go_live(release, self._entry("deploy", release, operator, checks), archive)
        return _ending(state, "live")

    def roll_back(self, wanted: str | None, operator: Operator) -> Ending | None:
        state = self._look(operator)
        if wanted is None and state.is_unsettled:
            return self._finish_rollback(state, operator)
        release = _earlier_release(state, wanted)
        release = replace(release, port=state.free_port(release.target))
        question = f"Roll {self.name} back to {release.id}?"
        return self._start_again("rollback", release, question, state, operator)

    def restart(self, operator: Operator) -> Ending | None:
        state = self._look(operator)
        if (live := state.live_release) is None:
            raise PrizmError("No release is live.", remedy="see `prizm deploy history`.")
        if not live.target.stop:
            raise PrizmError(
                f"{live.id} was deployed without `stop`, so Prizm cannot take it down.",
                remedy=f"run `prizm deploy {self.name} --commit {live.commit[:12]}`.",
            )
        return self._start_again("restart", live, f"Restart {live.id}?", state, operator)

    def _start_again(
        self, action: Action, release: Release, question: str, state: State, operator: Operator
    ) -> Ending | None:
        if not self._show(operator, state, release, []):
            return None
        self._confirm(operator, state, question)
        with self._switching(state, operator) as switch:
            switch.settle()
            switch.go_live(release, self._entry(action, release, operator, ""), None)
        return _ending(state, "live")

    def _finish_rollback(self, state: State, operator: Operator) -> Ending | None:
        assert state.attempt
        live = state.live_release
        after = f"make {describe_release(live)} live again" if live else "leave nothing live"
        operator.show_plan(
            f"Undo the unfinished switch to {state.attempt.release.id}, and {after}."
        )
        if operator.dry_run:
            return None
        self._confirm(operator, state, f"Roll {self.name} back?")
        with self._switching(state, operator) as switch:
            switch.settle()
        return _ending(state, "rolled_back")

    def _look(self, operator: Operator) -> State:
        self._require_attendance(operator, self.target.production)
        state = self.site.read_state(self.target)
        self._require_attendance(operator, self._is_production(state))
        if self.site.host.is_busy():
            raise busy()
        return state

    def _is_production(self, state: State) -> bool:
        """Also by the host's own record, which an edit of prizm.toml does not change."""
        live = state.live_release
        return self.target.production or bool(live and live.target.production)

    def _require_attendance(self, operator: Operator, production: bool) -> None:
        if production and not operator.attended and not operator.dry_run:
            raise PrizmError(
                f"`{self.name}` is production, and Prizm does not change that unattended.",
                remedy="run this at a terminal, without --yes. A target counts as production "
                "unless it has `production = false` and its live release had that too.",
            )

    def _show(self, operator: Operator, state: State, new: Release, left_out: list[str]) -> bool:
        """Whether to go on."""
        production = self._is_production(state)
        plan = describe_plan(self.site, state, new, production=production, left_out=left_out)
        operator.show_plan(plan)
        if not operator.dry_run:
            _require_authority(operator)
        return not operator.dry_run

    def _check(self, commit: str, operator: Operator) -> str:
        operator.tell(f"Checking {commit[:SHORT_COMMIT]}")
        runs = content.run_checks(self.repo, self.config, commit, lambda: operator.interrupts() > 0)
        if red := next(filter(is_red, runs), None):
            raise Incomplete(
                f"Nothing was deployed: the check `{red.command}` is red ({red.outcome}) on "
                f"{commit[:SHORT_COMMIT]}.\n{red.output}",
                remedy="commit a fix, then deploy again.",
            )
        passed = [run for run in runs if run.outcome == "passed"]
        if not passed:
            operator.tell("Checks: NONE. The project has no tests, so only `health` guards this.")
            return "none"
        earlier = all(run.cached for run in passed)
        operator.tell(f"Checks: passed{' earlier, on this very tree' * earlier}.")
        return "passed"

    def _confirm(self, operator: Operator, state: State, question: str) -> None:
        _require_authority(operator)
        if not operator.attended:
            allowed = True
        elif self._is_production(state):
            allowed = operator.confirms(f"{question} Type `{self.name}` to go on:", (self.name,))
        else:
            allowed = operator.confirms(f"{question} [y/N]", ("y", "yes"))
        if not allowed or operator.interrupts():
            raise Stopped

    @contextmanager
    def _switching(self, planned_from: State, operator: Operator) -> Iterator[Switch]:
        try:
            with self.site.host.locked():
                if self.site.read_state() != planned_from:
                    raise PrizmError(
                        f"`{self.name}` was changed by another command after the plan was shown.",
                        remedy="run this again, for a new plan.",
                    )
                yield Switch(self.site, planned_from, operator.tell, operator.interrupts)
        except HostLost as error:
            operator.tell(f"{error.cause} Connecting again.")
            raise self._undo_after_loss(operator) or self._cut_off(error.cause) from None
        except StepFailed as error:
            raise self._cut_off(f"{error.reason}: {error.output.strip()}") from None
        except Stopped:
            raise self._cut_off("A command was stopped from outside.") from None

    def _undo_after_loss(self, operator: Operator) -> Incomplete | None:
        with suppress(PrizmError, StepFailed, Stopped), self.site.host.locked():
            if (state := self.site.read_state()).attempt:
                Switch(self.site, state, operator.tell, operator.interrupts).settle(CONNECTION_LOST)
                cause = describe_outcome(state.history[-1])
                return Incomplete(cause, remedy=f"see `prizm deploy status {self.name}`.")
        return None

    def _cut_off(self, cause: str) -> Incomplete:
        return Incomplete(
            f"{cause}\nThe switch may be half done.",
            remedy=f"see `prizm deploy status {self.name}`; `prizm deploy rollback {self.name}` "
            "undoes an unfinished switch.",
        )

    def _entry(self, action: Action, release: Release, operator: Operator, checks: str) -> Entry:
        by = ask_git(self.repo.checkout, "config", "user.name") or getpass.getuser()
        return Entry(time.time(), action, release.id, release.commit, by, operator.attended, checks)


def _ending(state: State, success: Outcome) -> Ending:
    return Ending(state.history[-1], state.history[-1].outcome == success, bool(state.live))


def _require_authority(operator: Operator) -> None:
    if not (operator.attended or operator.authorised):
        raise PrizmError(
            "Nothing was changed: there is no terminal at which to confirm.",
            remedy="run this at a terminal, or pass --yes.",
        )


def _earlier_release(state: State, wanted: str | None) -> Release:
    live = state.live_release
    choices = [it for it in state.releases.values() if it.was_live and it is not live]
    name = (wanted or (live and live.previous) or "").lower()
    for release in reversed(choices):
        is_commit = len(name) >= SHORT_COMMIT and release.commit.startswith(name)
        if name in (release.id, release.id.partition("-")[0]) or is_commit:
            return release
    kept = ", ".join(release.id for release in choices)
    raise PrizmError(
        f"There is no earlier release {f'`{wanted}` ' if wanted else ''}to go back to.",
        remedy=f"pass --to with one of {kept}, or " * bool(kept)
        + "deploy an earlier commit with `prizm deploy --commit REV`.",
    )
