"""Reads a CLI's own settings, and keeps a reviewer apart from them."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prizm.agents.base import Agent
from prizm.agents.events import parse_event

REVIEWER_SYSTEM_PROMPT = "You review software changes. You have no tools: judge what you are sent."

_STRING = rb'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(_STRING + rb"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(_STRING + rb"|,(?=\s*[\]}])")


def parse_settings(text: str) -> dict[str, Any]:
    """JSON with comments and trailing commas. Empty if it is broken, which the CLI reports."""
    return parse_event(_LAST_COMMA.sub(rb"\1", _COMMENT.sub(rb"\1", os.fsencode(text))))


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return parse_settings(path.read_text("utf-8-sig", errors="replace"))
    except OSError:
        return {}


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, at any depth."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_nest = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both_nest else value
    return result


def only(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}


def user_folder(env: Mapping[str, str], variable: str, in_home: str = "") -> Path:
    """A folder in the user's home, unless `variable` moves it."""
    home = Path(env.get("HOME") or Path.home())
    moved = env.get(variable)
    return home / moved.removeprefix("~/") if moved else home / in_home


def private_folder(agent: Agent, purpose: str = "reviewer") -> Path:
    """Takes the place of the user's configuration folder, so that only what is put there counts."""
    project = hashlib.sha256(bytes(agent.checkout)).hexdigest()[:12]
    folder = agent.cache / f"{agent.name}-{purpose}-{project}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def without_api_keys(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not name.endswith("_API_KEY")}
