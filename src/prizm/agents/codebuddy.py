"""CodeBuddy."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prizm.agents.answers import json_in, with_schema
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import Event, crash, describe_call, dig, parse_event, read_events
from prizm.agents.literal import no_command_or_file
from prizm.agents.probe import ProbedAgent, fenced
from prizm.agents.provider_errors import overflow, provider_failure
from prizm.agents.user_settings import (
    REVIEWER_SYSTEM_PROMPT,
    merged,
    only,
    private_folder,
    read_settings,
    user_folder,
)
from prizm.files import write_atomically
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.text import one_line

REVIEWER_FLAGS = [
    *("--tools", "", "--strict-mcp-config", "--setting-sources", "user"),
    *("--system-prompt", REVIEWER_SYSTEM_PROMPT),
]
REVIEWER_SETTINGS = {"disableAllHooks": True, "autoCompactEnabled": False}
REVIEWER_VARIABLES = {
    "CODEBUDDY_DISABLE_AUTO_MEMORY": "1",
    "CODEBUDDY_DISABLE_SYSTEM_REMINDER_MD": "1",
    "CODEBUDDY_SKIP_BUILTIN_MARKETPLACE": "1",
    "CODEBUDDY_PLUGIN_DIRS": "",
}
LOGIN_FOLDERS = (".local/share", "Library/Application Support")
LOGIN_FILE = "CodeBuddyExtension/Data/Public/auth/Tencent-Cloud.coding-copilot.info"
# Its service's codes for an empty balance, or a plan that is not active.
NO_CREDIT = {14001, 14002, 14012, 14013, 14014, 14016, 14017, 14018, 14022, 14023, 14024}
# A call to a tool that was not offered shows only as this text, which no model was paid for.
_REFUSED = re.compile(r'Tool "(.+?)" does not exist in the current tool set')


class CodeBuddy(ProbedAgent):
    name = program = "codebuddy"
    reports_cost = False
    variable_prefixes = ("CODEBUDDY_",)
    tool_events = (rb'\{"type":"tool_use","id":"([^"]+)"', rb'[{,]"tool_use_id":"([^"]+)"')

    def launch(self, turn: Turn) -> Launch:
        return self._launch(turn, None)

    def launch_against(self, turn: Turn, url: str) -> Launch:
        return fenced(self._launch(turn, f"{url}/v1"), url)

    def _launch(self, turn: Turn, endpoint: str | None) -> Launch:
        request = turn.request
        model = request.model or self.config.model
        argv = [*self.command, "--print", "--output-format", "stream-json", "--verbose"]
        argv += ["--permission-mode", "dontAsk"]
        argv += ["--model", model] if model else []
        argv += ["--effort", self.config.effort] if self.config.effort else []
        argv += ["--resume", request.session] if request.session else []
        # A command in the background would keep the turn from ending.
        env = {**self._billed_as_chosen(turn.env), "CODEBUDDY_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if request.role == "worker":
            local = self.checkout / ".codebuddy/settings.local.json"
            argv += ["--settings", str(local)] if local.exists() else []
            # `./**` matches nothing here. Signs that mean something in a rule become wildcards.
            workspace = re.sub(r"[^\w/.-]", "?", str(turn.cwd.resolve()))
            argv += ["--allowedTools", "Bash", f"Edit(/{workspace}/**)"]
        else:
            argv += REVIEWER_FLAGS
            env |= self._reviewer_variables(turn.env, endpoint)
        # Not `--json-schema`: with it, CodeBuddy hangs after any error without reporting it.
        prompt = no_command_or_file(with_schema(request.prompt, request.schema))
        return Launch(argv=argv, env=env, stdin=prompt.encode(errors="replace"))

    def _reviewer_variables(self, env: Mapping[str, str], endpoint: str | None) -> dict[str, str]:
        """No flag keeps the user's hooks and skills away, so it gets a folder without them."""
        folder = private_folder(self, "probe" if endpoint else "reviewer")
        own, models = self._settings(env), self._custom_models(env)
        settings = only(own, "apiKeyHelper", "endpoint", "envRouteMode", "model", "reasoningEffort")
        variables = {name: str(value) for name, value in (own.get("env") or {}).items()}
        if endpoint:
            # A model's own address, and then this setting, come before the variable.
            models = [{**model, "url": f"{endpoint}/chat/completions"} for model in models]
            settings.pop("endpoint", None)
            variables["CODEBUDDY_BASE_URL"] = endpoint
        files = {"settings.json": settings | REVIEWER_SETTINGS, "models.json": {"models": models}}
        for name, content in files.items():
            write_atomically(folder / name, json.dumps(content).encode())
        return {**variables, **REVIEWER_VARIABLES, "CODEBUDDY_CONFIG_DIR": str(folder)}

    def _settings(self, env: Mapping[str, str]) -> dict[str, Any]:
        project = self.checkout / ".codebuddy"
        files = (_home(env) / "settings.json", project / "settings.json")
        return merged(*map(read_settings, (*files, project / "settings.local.json")))

    def _custom_models(self, env: Mapping[str, str]) -> list[Event]:
        by_id = {
            dig(model, "id"): model
            for folder in (_home(env), self.checkout / ".codebuddy")
            for model in read_settings(folder / "models.json").get("models") or []
        }
        return [model for id, model in by_id.items() if id]

    def _billed_as_chosen(self, env: Mapping[str, str]) -> dict[str, str]:
        """Without a terminal, CodeBuddy prefers a key to the login."""
        use_login = _is_logged_in(env) and not self.config.use_api_key
        return {name: env[name] for name in env if not (use_login and name == "CODEBUDDY_API_KEY")}

    def read(self, turn: Turn, output: Finished) -> Reply:
        session, model, usage = None, None, Usage()
        result: Event = {}
        calls: dict[str, str] = {}
        tools, denials = set(), []
        for event in read_events(output):
            match event:
                case {"type": "system", "subtype": "init"}:
                    # Its list of tools is the same whatever is offered.
                    session, model = event.get("session_id"), event.get("model")
                case {"type": "system", "subtype": "usage_update"}:
                    usage = _usage(dig(event, "_meta", "codebuddy.ai/turnUsage", "total", "usage"))
                case {"type": "result" | "error"}:
                    result = event
            unpaid = not dig(event, "message", "usage", "input_tokens")
            for block in _blocks(event):
                match block:
                    case {"type": "tool_use", "id": str(id), "name": str(tool)}:
                        tools.add(tool)
                        calls[id] = describe_call(tool, block.get("input"))
                    case {"tool_use_id": id, "is_error": True, "content": [{"text": str(text)}]}:
                        denied = text.startswith("Error: Permission to use") and id in calls
                        denials += [calls[id]] if denied else []
                    case {"text": str(text)} if unpaid and (refused := _REFUSED.match(text)):
                        tools.add(refused[1])
        if model == f"custom-local:{turn.request.model}":
            model = turn.request.model
        error = _failure(turn, output, result)
        return Reply(
            session=session,
            model=model,
            tools=sorted(tools),
            answer=None if error else json_in(str(result.get("result"))),
            usage=usage,
            error=error,
            denials=denials,
        )

    def activity(self, line: bytes) -> str | None:
        for block in _blocks(parse_event(line)):
            if block.get("type") == "tool_use":
                return describe_call(str(block.get("name")), block.get("input"))
        return None

    def account(self, env: Mapping[str, str]) -> Account:
        settings = self._settings(env)
        variables = {**self._billed_as_chosen(env), **(settings.get("env") or {})}
        model = self.config.model or variables.get("CODEBUDDY_MODEL") or settings.get("model")
        if any(str(model).endswith(custom["id"]) for custom in self._custom_models(env)):
            return Account(f"the provider of {model} in CodeBuddy's models.json")
        if variables.get("CODEBUDDY_AUTH_TOKEN") or settings.get("apiKeyHelper"):
            return Account("your CodeBuddy token")
        if variables.get("CODEBUDDY_API_KEY"):
            return Account("your CodeBuddy API key")
        if _is_logged_in(env):
            return Account("your CodeBuddy login")
        # No remedy, because other editions keep their login elsewhere.
        return Account("unknown: no CodeBuddy login was found (start `codebuddy` and type /login)")

    def configuration(self, turn: Turn) -> list[Path | str]:
        env = turn.env
        return [json.dumps([self._settings(env), self._custom_models(env), _is_logged_in(env)])]

    def instruction_files(self, turn: Turn) -> list[Path]:
        home = _home(turn.env)
        return [home / "CODEBUDDY.md", home / "AGENTS.md", *sorted(home.glob("rules/*.md"))]


def _home(env: Mapping[str, str]) -> Path:
    return user_folder(env, "CODEBUDDY_CONFIG_DIR", ".codebuddy")


def _is_logged_in(env: Mapping[str, str]) -> bool:
    places = (f"{folder}/{LOGIN_FILE}" for folder in LOGIN_FOLDERS)
    return any(user_folder(env, "CODEBUDDY_AUTH_FILE_PATH", place).is_file() for place in places)


def _blocks(event: Event) -> Iterator[Event]:
    content = dig(event, "message", "content")
    if isinstance(content, list):
        yield from (block for block in content if isinstance(block, dict))


def _usage(used: Any) -> Usage:
    return Usage(dig(used, "input_tokens") or 0, dig(used, "output_tokens") or 0)


def _failure(turn: Turn, output: Finished, result: Event) -> Failure | None:
    """CodeBuddy exits with 0 whatever happened."""
    resumed = turn.request.session is not None
    if not result:
        return crash(output)
    if result["type"] == "result" and not result.get("is_error"):
        return None
    errors = result.get("errors") or [result.get("error") or result.get("subtype")]
    message = one_line("; ".join(map(str, errors)))
    details = (result.get("errors_info") or [{}])[0] or {}
    if message.startswith("No conversation found"):
        return Failure("session_lost", message)
    if details.get("category") == "auth" or details.get("code") in NO_CREDIT:
        return Failure("auth", message)
    if details.get("category") == "context_overflow":
        return overflow(message, resumed=resumed)
    status = 429 if details.get("category") == "quota" else details.get("status")
    return provider_failure(status, message, resumed=resumed)
