"""Chooses a target from `prizm.toml`, and refuses one whose keys do not fit together."""

import re
from pathlib import PurePosixPath

from prizm.errors import PrizmError
from prizm.project.config import Config, DeployTarget

SUBCOMMANDS = ("status", "rollback", "restart", "history", "logs", "discover")
PORT_VARIABLE = re.compile(r"\$PORT\b|\$\{PORT\}")


def is_url(check: str) -> bool:
    return bool(re.match(r"\s*https?://", check, re.IGNORECASE))


def choose_target(config: Config, name: str | None) -> tuple[str, DeployTarget]:
    known = ", ".join(config.deploy)
    if not config.deploy:
        raise PrizmError(
            "prizm.toml has no [deploy.NAME] section.",
            remedy="run `prizm deploy discover`, and add one that it proposes.",
        )
    if name is None and len(config.deploy) > 1:
        raise PrizmError("There are several targets.", remedy=f"name one of {known}.")
    name = name.lower() if name else next(iter(config.deploy))
    if name not in config.deploy:
        raise PrizmError(f"There is no target `{name}`.", remedy=f"name one of {known}.")
    if fault := _fault(name, config.deploy[name]):
        raise PrizmError(f"[deploy.{name}] {fault}.", remedy="correct prizm.toml (docs/deploy.md).")
    return name, config.deploy[name]


def _fault(name: str, target: DeployTarget) -> str | None:
    health = target.health or ""
    urls = [check for check in (health, target.verify or "") if is_url(check)]
    two_ports = len(target.ports) == 2
    faults = {
        f"needs a name of letters, digits, - and _, other than {', '.join(SUBCOMMANDS)}": (
            name in SUBCOMMANDS or not re.fullmatch(r"\w[\w-]*", name)
        ),
        "needs `health`, a URL or a command that shows whether a release works": not health,
        "needs `folder`, the place for its releases on the server": (
            target.ssh and not target.folder
        ),
        "has `ssh_config` but no `ssh`": target.ssh_config and not target.ssh,
        "needs `start`, the command that brings a release up": not (
            target.start or target.switch or target.folder
        ),
        "has no `start`, so only the old release could answer a `health` URL. "
        "Give the URL as `verify`, and make `health` a command": (
            is_url(health) and not target.start
        ),
        "has `stop` but no `start`": target.stop and not target.start,
        "names the same port twice": len(set(target.ports)) < len(target.ports),
        "has two ports, which needs `start` and `stop`": two_ports and not target.stop,
        "has two ports, so its `health` URL needs $PORT": (
            two_ports and is_url(health) and not PORT_VARIABLE.search(health)
        ),
        "has $PORT in a URL but no `ports`": (
            not target.ports and any(map(PORT_VARIABLE.search, urls))
        ),
        "has the whole repository in `copy` or `shared`": not all(
            PurePosixPath(path).parts for path in (*target.copy, *target.shared)
        ),
    }
    return next((fault for fault, found in faults.items() if found), None)
