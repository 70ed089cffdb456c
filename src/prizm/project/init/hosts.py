"""Where each agent CLI looks for skills and instructions, and how it is made to ask the person."""

import json
from typing import Any

from msgspec import Struct

# These use the person's authority: they approve a commit, start agents unattended, or ship.
ASKED_FIRST = (
    *("approve", "run", "resume", "daemon", "deploy", "publish", "worker", "init --undo"),
    # `reset --run` starts a list run too.
    *(f"{kind} {verb}" for kind in ("feature", "bugfix", "refactor") for verb in ("run", "reset")),
)
SHARED_SKILLS = ".agents/skills"


class Host(Struct, frozen=True):
    skills: str
    # It reads the first of these that exists, so creating an earlier one would hide the user's.
    instructions: tuple[str, ...]
    # The file that makes it ask, with its whole text or the settings to merge into it.
    guard: tuple[str, str | dict[str, Any]] | None = None
    caveat: str = ""


_ASK_RULES = {"permissions": {"ask": [f"Bash(prizm {words}:*)" for words in ASKED_FIRST]}}
# In CodeBuddy a user's `allow` for Bash outranks `ask` rules, and only a hook comes before it.
_ASK = json.dumps(
    {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}
)
_ASK_HOOK = {
    "type": "command",
    "command": f"if grep -Eqw 'prizm ({'|'.join(ASKED_FIRST)})'; then echo '{_ASK}'; fi",
}
_CODEBUDDY_RULES = {
    **_ASK_RULES,
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [_ASK_HOOK]}]},
}
_CODEX_RULES = "".join(
    f'prefix_rule(pattern={json.dumps(["prizm", *words.split()])}, decision="prompt")\n'
    for words in ASKED_FIRST
)
# Under `bash` these would replace a plain `"bash": "ask"` of the user's, and so allow the rest.
_OPENCODE_RULES = {"permission": {"bash*": {f"prizm {words} *": "ask" for words in ASKED_FIRST}}}

HOSTS = {
    "claude": Host(
        ".claude/skills", ("CLAUDE.md", "AGENTS.md"), (".claude/settings.json", _ASK_RULES)
    ),
    "codex": Host(
        SHARED_SKILLS,
        ("AGENTS.md",),
        (".codex/rules/prizm.rules", _CODEX_RULES),
        "Codex follows .codex/rules only once you trust this project in it.",
    ),
    "opencode": Host(SHARED_SKILLS, ("AGENTS.md", "CLAUDE.md"), ("opencode.json", _OPENCODE_RULES)),
    "gemini": Host(
        SHARED_SKILLS,
        ("GEMINI.md",),
        caveat="Gemini CLI takes no rules from a project: never allow all of `prizm` in it, "
        "or it can approve commits unasked.",
    ),
    "codebuddy": Host(
        ".codebuddy/skills",
        ("CODEBUDDY.md", "AGENTS.md"),
        (".codebuddy/settings.json", _CODEBUDDY_RULES),
    ),
    "pi": Host(
        SHARED_SKILLS,
        ("AGENTS.md", "CLAUDE.md"),
        caveat="Pi cannot be set to ask, so it can run `prizm approve` without you.",
    ),
}
