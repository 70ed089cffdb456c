"""Chooses the adapter. Each is imported only when it is used."""

import shutil
from importlib import import_module
from pathlib import Path

from prizm.agents.base import Agent
from prizm.errors import PrizmError
from prizm.project.config import AgentConfig

# In the order in which they are tried when `prizm.toml` names none.
ADAPTERS = {
    "claude": "Claude",
    "codex": "Codex",
    "opencode": "OpenCode",
    "gemini": "Gemini",
    "codebuddy": "CodeBuddy",
    "pi": "Pi",
    "command": "CommandAgent",
}


def choose_agent(config: AgentConfig, checkout: Path, cache: Path) -> Agent:
    name = config.name or ("command" if config.command else _first_installed())
    adapter: type[Agent] = getattr(import_module(f"prizm.agents.{name}"), ADAPTERS[name])
    agent = adapter(config, checkout, cache)
    program = agent.command[0]
    if not shutil.which(checkout / program if "/" in program else program):
        raise PrizmError(
            f"The agent's program `{program}` was not found.",
            remedy="install it, or correct [agent] in prizm.toml.",
        )
    return agent


def _first_installed() -> str:
    programs = [name for name in ADAPTERS if name != "command"]
    for name in programs:
        if shutil.which(name):
            return name
    raise PrizmError(
        f"No coding agent was found on the PATH (looked for {', '.join(programs)}).",
        remedy="install one, or name yours under [agent] in prizm.toml. `prizm demo` needs none.",
    )
