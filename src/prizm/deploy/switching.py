"""Makes a release the live one, or leaves the one that was. The caller holds the host's lock."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from prizm.deploy.health import Check, Health
from prizm.deploy.hosts import never
from prizm.deploy.masking import mask
from prizm.deploy.site import Site, StepFailed
from prizm.deploy.state import Attempt, Entry, Outcome, Release, State
from prizm.errors import Stopped
from prizm.text import tail

NOT_TELLABLE = (
    "Prizm could not tell the new release's answer from this one. Have the answer include "
    "$PRIZM_RELEASE or $PRIZM_COMMIT, or add `stop`, or set `replaces = true` if your command "
    "succeeds only once the old release is gone."
)


class Switch:
    def __init__(
        self, site: Site, state: State, tell: Callable[[str], None], interrupts: Callable[[], int]
    ) -> None:
        self.site = site
        self.state = state
        self.tell = tell
        self.interrupts = interrupts
        # Nothing interrupts the way back.
        self.is_restoring = False
        self.has_started = False
        self.health = Health(site, state, self._is_interrupted)

    def settle(self, reason: str = "Prizm was cut off before it ended") -> None:
        """Undo an attempt that crashed, or whose own rollback failed."""
        if (attempt := self.state.attempt) is None:
            return
        self.tell(f"The {attempt.entry.action} of {attempt.release.id} was left unfinished.")
        self.has_started = attempt.touched
        self._undo(attempt, attempt.entry.reason or reason)

    def go_live(self, release: Release, entry: Entry, archive: Path | None) -> None:
        """With an `archive` the release is a new one, and is uploaded and built first."""
        state, old = self.state, self.state.live_release
        earlier = state.attempt
        # After a rollback that failed, there is no untouched release to leave alone.
        attempt = state.attempt = Attempt(release, entry, touched=state.is_unsettled)
        state.releases[release.id] = release
        self.has_started = attempt.touched
        self.site.write_state(state)
        try:
            if archive:
                self._prepare(release, archive)
            if earlier:
                self._stop(earlier.release)
            self._bring_up(attempt, old)
        except StepFailed as failure:
            self._report(failure)
            self._undo(attempt, failure.reason)
        except Stopped:
            self._undo(attempt, "interrupted")
        else:
            state.live, state.attempt = release.id, None
            state.releases[release.id] = replace(release, was_live=True)
            self._record(entry, "live")
        if live := state.live_release:
            self._prune(live)

    def _prepare(self, release: Release, archive: Path) -> None:
        self.tell(f"Uploading {release.id}")
        self.site.unpack(release, archive, self._is_interrupted)
        if release.target.build:
            self.tell(f"Running `build` of {release.id}")
            self.site.perform("build", release, self._is_interrupted)
        self.site.mark_built(release)

    def _bring_up(self, attempt: Attempt, old: Release | None) -> None:
        new = attempt.release
        beside = old is not None and new.runs_beside(old)
        must_be_named = False
        if old and old.target.stop and not beside:
            self._touch(attempt)
            if not self._stop(old):
                raise StepFailed(f"{old.id} still answers after its `stop`")
        if new.target.start:
            must_be_named = self._is_answered_already("health", new, beside)
        elif new.target.switch and new.target.verify:
            must_be_named = self._is_answered_already("verify", new, beside)
        if new.target.start:
            self._touch(attempt)
            self.has_started = True
            self._perform("start", new)
        self._await("health", new, must_be_named and bool(new.target.start))
        self._touch(attempt)
        self._switch_to(new, must_be_named and not new.target.start)
        if old and beside:
            self._stop(old)
            # Until now the old release could answer, had `switch` done nothing.
            self._await("verify", new)

    def _is_answered_already(self, check: Check, new: Release, beside: bool) -> bool:
        """Raises if that answer could later be taken for the new release's."""
        if new.target.replaces and not beside:
            return False
        answer = self.health.ask(check, new)
        if not answer.passed:
            # An ailing release that nothing has stopped may yet recover.
            return answer.port_is_held and bool(self.state.live) and not new.target.stop
        reason = f"something answers `{check}` before {new.id} is started"
        if new.target.stop and (beside or answer.speaker == "unknown"):
            raise StepFailed(reason, "End what runs there, or choose another port.")
        if answer.speaker != "another" and new.id not in answer.text:
            raise StepFailed(reason, NOT_TELLABLE)
        return True

    def _undo(self, attempt: Attempt, reason: str) -> None:
        outcome: Outcome = "failed"
        if attempt.touched:
            self.is_restoring = True
            try:
                outcome = self._restore(attempt.release)
            except StepFailed as failure:
                self._report(failure)
                outcome = "stranded"
                attempt.entry = replace(attempt.entry, reason=reason)
                reason = f"{reason}; on the way back, {failure.reason}"
            finally:
                self.is_restoring = False
        # A stranded attempt stays, so that the next command tries the way back again.
        if outcome != "stranded" or self.state.live is None:
            self.state.attempt = None
        self._record(attempt.entry, outcome, reason)

    def _restore(self, failed: Release) -> Outcome:
        live = self.state.live_release
        if live is None:
            self._stop(failed)
            self.site.point_current_at(None)
            return "stranded"
        self.tell(f"Going back to {live.id}")
        beside = failed.runs_beside(live)
        is_cleared = beside or not self.has_started or self._stop(failed)
        # Unless the failed release is known to be gone, an answer may be its own.
        is_answered = bool(live.target.start) and self.health.ask("health", live).passed
        if not (is_cleared and is_answered):
            self._perform("start", live)
        self._await("health", live, is_answered and not is_cleared and not live.target.replaces)
        self._switch_to(live)
        if beside and self.has_started:
            self._stop(failed)
        return "rolled_back"

    def _stop(self, release: Release) -> bool:
        """Silence is what counts: `stop` often fails only because the release has died already."""
        if not release.target.stop:
            return False
        try:
            self._perform("stop", release)
        except StepFailed as failure:
            self._report(failure)
        if not (is_silent := self.health.falls_silent(release)):
            self.tell(f"`health` still passes after the `stop` of {release.id}.")
        return is_silent

    def _switch_to(self, release: Release, must_be_named: bool = False) -> None:
        self.site.point_current_at(release)
        self._perform("switch", release)
        self._await("verify", release, must_be_named)

    def _perform(self, step: str, release: Release) -> None:
        """One interrupt lets such a command end, because half of it may be worse than all of it."""
        if getattr(release.target, step):
            self.tell(f"Running `{step}` of {release.id}")
            impatient = never if self.is_restoring else lambda: self.interrupts() > 1
            self.site.perform(step, release, impatient)

    def _await(self, check: Check, release: Release, must_be_named: bool = False) -> None:
        if getattr(release.target, check):
            self.tell(f"Waiting for `{check}` of {release.id}")
            self.health.await_pass(check, release, must_be_named=must_be_named)

    def _touch(self, attempt: Attempt) -> None:
        if self._is_interrupted():
            raise Stopped
        if not attempt.touched:
            attempt.touched = True
            self.site.write_state(self.state)

    def _record(self, entry: Entry, outcome: Outcome, reason: str = "") -> None:
        self.state.record(replace(entry, outcome=outcome, reason=reason))
        self.site.write_state(self.state)

    def _prune(self, live: Release) -> None:
        """Failed releases count apart, so that they never push out a way back."""
        needed = {live.id, live.previous, self.state.attempt and self.state.attempt.release.id}
        releases = list(self.state.releases.values())
        good = [each for each in releases if each.was_live][: -live.target.keep]
        bad = [each for each in releases if not each.was_live][:-1]
        surplus = [each for each in (*good, *bad) if each.id not in needed]
        if not surplus:
            return
        # Forgotten first, so that a half-removed release is never offered as a way back.
        for release in surplus:
            del self.state.releases[release.id]
        with suppress(StepFailed):
            self.site.write_state(self.state)
            for release in surplus:
                if not self.site.remove(release):
                    self.tell(f"Kept what {release.id} wrote in releases/; see the `shared` key.")

    def _is_interrupted(self) -> bool:
        return not self.is_restoring and self.interrupts() > 0

    def _report(self, failure: StepFailed) -> None:
        self.tell(f"{failure.reason}.\n{tail(mask(failure.output), 3000)}".strip())
