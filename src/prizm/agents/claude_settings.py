"""The settings that Claude Code is given, on top of the user's or in their place."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prizm.agents.base import Turn
from prizm.agents.events import dig
from prizm.agents.queries import query
from prizm.agents.sandboxes import package_caches
from prizm.agents.user_settings import only, read_settings, user_folder
from prizm.project.config import AgentConfig

type Settings = dict[str, Any]

LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
MODEL_KEYS = ("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled")
SANDBOX_TRIAL = "bwrap --ro-bind / / --unshare-all --proc /proc --dev /dev socat -V"


def user_home(env: Mapping[str, str]) -> Path:
    return user_folder(env, "CLAUDE_CONFIG_DIR", ".claude")


def managed_files() -> list[Path]:
    on_mac = sys.platform == "darwin"
    folder = Path("/Library/Application Support/ClaudeCode" if on_mac else "/etc/claude-code")
    return sorted([*folder.glob("*.*"), *folder.glob("*.d/*")])


def for_reviewer(env: Mapping[str, str], checkout: Path) -> tuple[dict[str, str], Settings]:
    """Of the user's settings, only the variables and what chooses the login and the model."""
    variables: dict[str, str] = {}
    kept: Settings = {}
    for layer in _layers(env, checkout):
        if isinstance(layer.get("env"), dict):
            variables |= {name: str(value) for name, value in layer["env"].items()}
        kept |= only(layer, *MODEL_KEYS)
        for key in filter(layer.get, LOGIN_COMMANDS):
            # The command may name a file of the project, and the reviewer's folder is empty.
            kept[key] = f"cd {shlex.quote(str(checkout))} && {layer[key]}"
    return variables, kept


def for_worker(turn: Turn, checkout: Path, config: AgentConfig) -> Settings:
    layers = _layers(turn.env, checkout)
    # The workspace lacks the checkout's uncommitted settings. In them `/` is the project's root.
    denied = [
        re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", str(rule))
        for layer in layers[1:]
        for rule in dig(layer, "permissions", "deny") or []
    ]
    settings: Settings = {"permissions": {"deny": denied}}
    if not config.sandbox:
        settings["sandbox"] = {"enabled": False}
    elif sys.platform == "darwin" or query(SANDBOX_TRIAL.split(), turn.env).code == 0:
        settings["sandbox"] = _sandbox(turn, layers)
    return settings


def _sandbox(turn: Turn, layers: list[Settings]) -> Settings:
    writable = ["/tmp", *package_caches(turn.env)]
    # It holds the user's branches and stashes, and Prizm's records.
    git = ["git", "rev-parse", "--path-format=absolute", "--git-common-dir"]
    read_only = query(git, turn.env, turn.cwd).stdout.splitlines()
    sandbox = {
        "enabled": True,
        "allowUnsandboxedCommands": False,
        "failIfUnavailable": True,
        "filesystem": {"allowWrite": writable, "denyWrite": read_only},
    }
    if not any(dig(layer, "sandbox", "network") for layer in layers):
        # Nobody is there to approve a host, and builds and tests need packages and sockets.
        sockets = {"allowLocalBinding": True, "allowAllUnixSockets": True}
        sandbox["network"] = {"allowedDomains": ["*"], **sockets}
    return sandbox


def _layers(env: Mapping[str, str], checkout: Path) -> list[Settings]:
    """The user's settings, then the project's, then the local ones. The last one wins."""
    project = checkout / ".claude"
    files = [user_home(env) / "settings.json", project / "settings.json"]
    return [read_settings(file) for file in (*files, project / "settings.local.json")]
