"""What a project that PrizmKit set up already has. Its files are read where they are."""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from prizm.lifecycle import DOCS, KIT
from prizm.project.docs import docs_folder
from prizm.project.overrides import agent_for
from prizm.text import one_line

_PLATFORMS = {
    "claude": ["claude"],
    "codebuddy": ["codebuddy"],
    "codex": ["codex"],
    "both": ["claude", "codebuddy"],
    "all": ["claude", "codebuddy", "codex"],
}


class Adoption(Struct):
    found: bool = False
    # `[agent]` keys.
    agent: dict[str, Any] = {}
    hosts: list[str] = []
    notes: list[str] = []


def adopt(root: Path) -> Adoption:
    adoption = Adoption()
    settings: dict[str, str] = {}
    for name in (f"{KIT}/manifest.json", f"{KIT}/config.json"):
        if (root / name).exists():
            adoption.found = True
            try:
                written = json.loads((root / name).read_text("utf-8-sig"))
                settings |= {key.lower(): str(it).strip() for key, it in written.items() if it}
            except OSError, ValueError, AttributeError:
                adoption.notes.append(f"{name} is not a JSON object, so nothing is taken from it.")
    adoption.hosts = _PLATFORMS.get(settings.get("platform", "").lower(), [])
    if command_line := settings.get("ai_cli"):
        try:
            adoption.agent = agent_for(command_line)
        except ValueError as error:
            shown = one_line(command_line, 80)
            adoption.notes.append(f"PrizmKit's ai_cli `{shown}` is not carried over: {error}.")
    if (folder := docs_folder(root)) != DOCS:
        adoption.notes.append(
            f"Tasks read the docs in {folder}, but record new traps only once you have run "
            f"`mkdir -p {KIT} && mv {folder} {DOCS}` and committed that."
        )
    return adoption
