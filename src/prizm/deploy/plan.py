"""What a person sees before they confirm."""

from prizm.deploy.masking import mask
from prizm.deploy.site import Site
from prizm.deploy.state import Release, State
from prizm.deploy.targets import PORT_VARIABLE, is_url
from prizm.text import listed


def describe_release(release: Release) -> str:
    port = f", port {release.port}" if release.port else ""
    return f"{release.id} ({release.subject}{port})"


def describe_plan(
    site: Site, state: State, release: Release, *, production: bool, left_out: list[str]
) -> str:
    rows = [
        ("Target", f"{site.name}, {'PRODUCTION' if production else 'not production'}"),
        ("Folder", site.host.place),
        ("Commit", f"{release.commit[:12]} {release.subject}"),
        ("Left out", f"what is not committed: {listed(left_out)}" * bool(left_out)),
        ("Copied", listed(release.target.copy)),
        ("Shared", listed(release.target.shared)),
        ("Release", release.id + f", on port {release.port}" * bool(release.port)),
        *_steps(state, release),
        ("Way back", _way_back(state, release)),
    ]
    text = "\n".join(f"{label:<10}{value}" for label, value in rows if value)
    return mask(text)


def _steps(state: State, new: Release) -> list[tuple[str, str]]:
    def check(text: str | None) -> str | None:
        return PORT_VARIABLE.sub(str(new.port), text) if text and is_url(text) else text

    target, old = new.target, state.live_release
    stop_old = (f"stop {old.id}", old.target.stop) if old else ("", None)
    steps = [
        ("first undo", state.attempt and f"the unfinished switch to {state.attempt.release.id}"),
        ("build", None if new.was_live else target.build),
        *([] if old and new.runs_beside(old) else [stop_old]),
        ("start", target.start),
        ("health", check(target.health)),
        ("link", f"current -> releases/{new.id}"),
        ("switch", target.switch),
        ("verify", check(target.verify)),
        *([stop_old] if old and new.runs_beside(old) else []),
    ]
    # A command's own lines are indented, so that none can pass for a row of the plan.
    shown = [f"{name}: {what}".replace("\n", "\n" + " " * 14) for name, what in steps if what]
    return [(f"Step {number}", step) for number, step in enumerate(shown, 1)]


def _way_back(state: State, new: Release) -> str:
    if (old := state.live_release) is None:
        after = "is stopped" if new.target.stop else "is left as it is, since there is no `stop`"
        return f"NONE: Prizm has no earlier release here. One that fails {after}."
    if new.runs_beside(old) or not new.target.start:
        return f"{describe_release(old)} stays live until this one is healthy."
    return f"{describe_release(old)} is started again if this one fails."
