"""Where a target stands, from its host's record and a health check made now."""

import time

from msgspec import Struct

from prizm.deploy.health import Check, Health
from prizm.deploy.hosts import never
from prizm.deploy.site import Site
from prizm.deploy.state import Entry

ACTIONS = {"deploy": "deploy of", "rollback": "rollback to", "restart": "restart of"}
OUTCOMES = {
    "live": "went live",
    "failed": "failed, and nothing live was touched",
    "rolled_back": "failed, and was rolled back",
    "stranded": "failed, and no healthy release is back",
}


class Status(Struct, frozen=True):
    target: str
    folder: str
    live: str | None
    commit: str | None
    subject: str | None
    port: int | None
    healthy: bool
    previous: str | None
    # A deploy or rollback is under way.
    running: bool
    # The release of a switch that neither ended nor was undone.
    unfinished: str | None
    last: Entry | None


def status_of(site: Site) -> Status:
    running, state = site.host.is_busy(), site.read_state()
    live, health = state.live_release, Health(site, state, never)
    checks: list[Check] = ["health", "verify"] if live and live.target.verify else ["health"]
    answers = [health.ask(check, live) for check in checks] if live else []
    return Status(
        site.name,
        site.host.place,
        state.live,
        live.commit if live else None,
        live.subject if live else None,
        live.port if live else None,
        bool(answers) and all(it.passed and it.speaker != "another" for it in answers),
        live.previous if live and live.previous in state.releases else None,
        running,
        state.attempt.release.id if state.attempt and state.is_unsettled and not running else None,
        state.history[-1] if state.history else None,
    )


def describe_status(status: Status) -> str:
    health = "healthy" if status.healthy else "NOT HEALTHY"
    port = f", port {status.port}" if status.port else ""
    rows = {
        "Target": f"{status.target}, in {status.folder}",
        "Live": f"{status.live} ({status.subject}{port}), {health}" if status.live else "nothing",
        "Way back": status.previous or "none",
        "Running": status.running and "a deploy or rollback is under way",
        "Unsettled": status.unfinished
        and f"the switch to {status.unfinished} did not end; `prizm deploy rollback` undoes it",
        "Last": status.last and describe_entry(status.last),
    }
    return "\n".join(f"{label:<10}{value}" for label, value in rows.items() if value)


def describe_outcome(entry: Entry) -> str:
    subject = f"The {ACTIONS[entry.action]} {entry.release}"
    return f"{subject} {OUTCOMES[entry.outcome]}" + f": {entry.reason}" * bool(entry.reason) + "."


def describe_entry(entry: Entry) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.at))
    return f"{when}  {entry.by}{', unattended' * (not entry.attended)}  {describe_outcome(entry)}"
