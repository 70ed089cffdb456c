"""The configuration that Codex is given, on top of the user's or in its place."""

import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from prizm.agents.base import Agent, Turn
from prizm.agents.events import dig, parse_event
from prizm.agents.queries import query
from prizm.agents.sandboxes import package_caches
from prizm.agents.user_settings import merged, only, private_folder, user_folder
from prizm.files import write_atomically

type Options = dict[str, Any]

MODEL_AND_LOGIN = (
    *("model", "model_reasoning_effort", "model_context_window", "service_tier", "analytics"),
    *("openai_base_url", "chatgpt_base_url", "cli_auth_credentials_store"),
)
FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "goals", "multi_agent", "apps", "plugins"),
    *("image_generation", "browser_use", "computer_use", "tool_suggest", "sleep_tool"),
    *("model_catalog_lookup", "memories", "hooks", "shell_snapshot"),
)
TOOLS_OFF = {
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.update_plan.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "project_doc_max_bytes": 0,
}


def user_home(env: Mapping[str, str]) -> Path:
    return user_folder(env, "CODEX_HOME", ".codex")


def files(env: Mapping[str, str]) -> list[Path]:
    """The user's configuration, and their profiles."""
    return sorted(user_home(env).glob("*config.toml"))


def of_user(env: Mapping[str, str]) -> Options:
    return _load(user_home(env) / "config.toml")


def of_project(checkout: Path) -> list[Path]:
    return [*checkout.glob(".codex/config.toml"), *checkout.glob(".codex/rules/*.rules")]


def provider(env: Mapping[str, str]) -> str:
    return str(of_user(env).get("model_provider", "openai"))


def home_of(agent: Agent, turn: Turn) -> Path:
    """A reviewer has its own, since no flag keeps the user's AGENTS.md from it."""
    home, user = user_home(turn.env), of_user(turn.env)
    # A login in the keyring is filed under the home's path, and so cannot be taken along.
    in_keyring = (
        user.get("cli_auth_credentials_store") in ("keyring", "auto")
        and provider(turn.env) == "openai"
        and not (home / "auth.json").exists()
    )
    if turn.request.role == "worker" or in_keyring:
        return home
    return private_folder(agent, f"reviewer-{_digest(bytes(home))}")


def for_worker(agent: Agent, turn: Turn) -> tuple[list[str], Options]:
    chosen = merged(of_user(turn.env), _load(agent.checkout / ".codex/config.toml"))
    # `--sandbox` would replace a profile of the user's own, and with it the paths that it denies.
    if agent.config.sandbox and not str(chosen.get("default_permissions", ":")).startswith(":"):
        return [], {}
    if not (agent.config.sandbox and agent.has_sandbox(turn.env)):
        # The user's rules still apply.
        return ["--sandbox", "danger-full-access"], {}
    flags = ["--sandbox", "workspace-write"]
    flags += [f"--add-dir={cache}" for cache in package_caches(turn.env)]
    network = dig(chosen, "sandbox_workspace_write", "network_access")
    # Without the network there are no loopback sockets either.
    return flags, {"sandbox_workspace_write.network_access": network is not False}


def for_reviewer(agent: Agent, turn: Turn) -> tuple[list[str], Options]:
    flags = ["--sandbox", "read-only", "--ignore-rules"]
    flags += [word for feature in FEATURES_OFF for word in ("--disable", feature)]
    options = TOOLS_OFF | {"model_catalog_json": str(_catalog_without_tools(agent, turn.env))}
    home, users = home_of(agent, turn), user_home(turn.env)
    if home == users:
        return [*flags, "--ignore-user-config"], options | only(of_user(turn.env), *MODEL_AND_LOGIN)
    # Links, so that a refreshed login is saved where the user's own sessions find it.
    for name in ("auth.json", ".env"):
        with suppress(FileExistsError):
            (home / name).symlink_to(users / name)
    for file in {users / "config.toml", *files(turn.env)}:
        kept = only(_load(file), *MODEL_AND_LOGIN, "model_provider", "model_providers")
        lines = "".join(f"{key} = {as_toml(value)}\n" for key, value in kept.items())
        write_atomically(home / file.name, lines.encode())
    return flags, options


def _catalog_without_tools(agent: Agent, env: Mapping[str, str]) -> Path:
    """The description of a model grants it tools, whatever the flags say."""
    printed = query([*agent.command, "debug", "models", "--bundled"], env).stdout.encode()
    path = agent.cache / f"codex-models-{_digest(printed)}.json"
    if not path.exists():
        catalog = parse_event(printed)
        for model in catalog.get("models", []):
            model.update(
                tool_mode=None, apply_patch_tool_type=None, experimental_supported_tools=[]
            )
        write_atomically(path, json.dumps(catalog).encode())
    return path


def skills_off(turn: Turn, prompt: str) -> Options:
    """`$name` would paste that skill into the prompt. Escaping it would falsify quoted code."""
    words = set(re.findall(r"\$(?:[\w-]+:)?([\w-]+)", prompt.lower()))
    named = [
        {"path": str(file), "enabled": False}
        for file in (_skill_files(turn) if "$" in prompt else [])
        if _skill_names(file) & words or f"{file.parent.name}/SKILL.md" in prompt
    ]
    users = dig(of_user(turn.env), "skills", "config") or []
    return {"skills.config": [*users, *named]} if named else {}


def _skill_files(turn: Turn) -> Iterator[Path]:
    home = user_home(turn.env)
    roots = [home / "skills", home / "plugins/cache", Path("/etc/codex/skills")]
    roots += [user_folder(turn.env, "HOME") / ".agents/skills"]
    roots += [turn.cwd / ".agents/skills", turn.cwd / ".codex/skills"]
    for root in roots:
        # `**` would not follow links, which is how skills are often installed.
        for depth in range(7):
            yield from root.glob("*/" * depth + "SKILL.md")


def _skill_names(file: Path) -> set[str]:
    with suppress(OSError):
        text = file.read_text("utf-8-sig", errors="replace").lower()
        return {file.parent.name.lower(), *re.findall(r"^name:\W*([\w-]+)", text, re.MULTILINE)}
    return set()


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_toml(key)}={as_toml(value[key])}" for key in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _load(file: Path) -> Options:
    # Codex itself says what is wrong with a file, on the worker's first turn.
    with suppress(OSError, ValueError):
        return tomllib.loads(file.read_text("utf-8-sig"))
    return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
