"""The environment variables that PrizmKit's pipeline users set. List runs honour them."""

import shlex
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, get_args

import msgspec

from prizm.errors import PrizmError
from prizm.project.config import AgentName, Config

# Variable to section and key. A value of 0 for a timeout means that it is not set.
KEYS = {
    "MODEL": ("agent", "model"),
    "PRIZMKIT_EFFORT": ("agent", "effort"),
    "SESSION_TIMEOUT": ("agent", "turn_timeout"),
    "STALE_KILL_THRESHOLD": ("agent", "idle_timeout"),
    "MAX_RETRIES": ("run", "max_attempts"),
    "STOP_ON_FAILURE": ("run", "stop_on_failure"),
}
REFUSED = {
    "AUTO_PUSH": "Prizm pushes only with `push = true` under [publish] in prizm.toml",
    "ENABLE_DEPLOY": "a run never deploys",
}


def with_overrides(config: Config, env: Mapping[str, str]) -> Config:
    for variable in ("AI_CLI", *KEYS):
        value = env.get(variable, "").strip()
        if not value or (value == "0" and variable.endswith(("TIMEOUT", "THRESHOLD"))):
            continue
        sections: dict[str, Any] = msgspec.to_builtins(config)
        try:
            if variable == "AI_CLI":
                sections["agent"] |= agent_for(value)
            else:
                section, key = KEYS[variable]
                sections[section][key] = value if variable == "MODEL" else value.lower()
            if sections["run"]["max_attempts"] == "0":
                sections["run"]["max_attempts"] = 1
            config = msgspec.convert(sections, Config, strict=False)
        except ValueError as error:
            cause = f"The environment has {variable}={value}, which is not valid: {error}"
            raise PrizmError(cause, remedy="correct or unset it.") from None
    return config


def agent_for(command_line: str) -> dict[str, Any]:
    """`[agent]` keys for a command such as `claude-internal` or `cbc`."""
    command = shlex.split(command_line)
    program = PurePath(command[0]).name.lower().replace("cbc", "codebuddy")
    known = [name for name in get_args(AgentName) if name != "command"]
    for name in known:
        if name in program.replace("_", "-").replace(".", "-").split("-"):
            return {"name": name, "command": command}
    raise ValueError(f"its name does not say which of {', '.join(known)} it is")


def refused_variables(env: Mapping[str, str]) -> list[str]:
    return [
        f"{variable} has no effect: {reason}."
        for variable, reason in REFUSED.items()
        if env.get(variable, "0").lower() not in ("", "0", "false")
    ]
