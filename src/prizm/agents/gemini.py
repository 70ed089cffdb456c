"""Gemini CLI."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from prizm.agents.answers import json_in, with_schema
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import Event, crash, describe_call, dig, parse_event, read_events
from prizm.agents.literal import no_command_or_file
from prizm.agents.probe import CannotProbe, ProbedAgent, fenced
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

# The lowest priority, so that each of the user's own rules comes first.
ALLOW_COMMANDS = """\
[[rule]]
toolName = "run_shell_command"
decision = "allow"
priority = 0
allowRedirection = true
"""
DENY_ALL = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
REVIEWER_SETTINGS = {
    "context": {"fileName": "no-instructions-for-a-reviewer", "includeDirectoryTree": False},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
}
API_KEY, GOOGLE_LOGIN = "gemini-api-key", "oauth-personal"
ACCOUNTS = {
    API_KEY: "your Gemini API key",
    GOOGLE_LOGIN: "your Google login",
    "vertex-ai": "your Vertex AI project",
}
NO_LOGIN_STATUS = 41


class Gemini(ProbedAgent):
    name = program = "gemini"
    reports_cost = False
    variable_prefixes = ("GEMINI_", "GOOGLE_")
    tool_events = (
        rb'^\{"type":"tool_use",.{0,300}?"tool_id":"([^"]+)"',
        rb'^\{"type":"tool_result",.{0,300}?"tool_id":"([^"]+)"',
    )

    def launch(self, turn: Turn) -> Launch:
        request = turn.request
        model = request.model or self.config.model
        argv = [*self.command, "--output-format", "stream-json", "--skip-trust"]
        argv += ["--model", model] if model else []
        argv += ["--resume", request.session] if request.session else []
        # A lost login must fail, not wait for a browser.
        env = {**turn.env, "NO_BROWSER": "true"}
        if request.role == "worker":
            argv += ["--approval-mode", "auto_edit", *self._worker_policies(turn)]
            # Not GEMINI_CLI_AUTH_OVERRIDE, which can end up saved in the user's settings.
            if self._login(turn.env) == GOOGLE_LOGIN:
                env["GOOGLE_GENAI_USE_GCA"] = "true"
        else:
            home = self._reviewer_home(turn.env)
            argv += ["--admin-policy", str(home / "deny.toml")]
            argv += ["--extensions", "none", "--allowed-mcp-server-names", "none"]
            env |= {
                "GEMINI_CLI_HOME": str(home),
                "GEMINI_SYSTEM_MD": str(home / "system.md"),
                "GEMINI_SANDBOX": "false",
            }
        prompt = no_command_or_file(with_schema(request.prompt, request.schema))
        return Launch(argv=argv, env=env, stdin=prompt.encode(errors="replace"))

    def _worker_policies(self, turn: Turn) -> list[str]:
        allow = turn.folder / "allow.toml"
        allow.write_text(ALLOW_COMMANDS)
        # Naming one policy drops the user's own, unless they are named too.
        own = self._settings(turn.env).get("policyPaths") or [_home(turn.env) / "policies"]
        return [f"--policy={path}" for path in (*own, allow)]

    def _reviewer_home(self, env: Mapping[str, str]) -> Path:
        home, own = private_folder(self), self._settings(env)
        settings = {
            **only(own, "privacy", "billing", "model", "modelConfigs"),
            "general": only(own.get("general") or {}, "maxAttempts"),
            "security": {"auth": {"selectedType": self._login(env) or API_KEY}},
            **REVIEWER_SETTINGS,
        }
        write_atomically(home / ".gemini/settings.json", json.dumps(settings).encode())
        write_atomically(home / "deny.toml", DENY_ALL.encode())
        write_atomically(home / "system.md", REVIEWER_SYSTEM_PROMPT.encode())
        for name in (".env", ".gemini/.env", ".gemini/gemini-credentials.json"):
            target = (_home(env).parent / name).resolve()
            if target.exists() and (home / name).resolve() != target:
                link = home / f"{name}.{os.urandom(4).hex()}"
                link.symlink_to(target)
                link.replace(home / name)
        return home

    def _settings(self, env: Mapping[str, str]) -> dict[str, Any]:
        folders = (_home(env), self.checkout / ".gemini")
        return merged(*(read_settings(folder / "settings.json") for folder in folders))

    def _login(self, env: Mapping[str, str]) -> str | None:
        """The kind of login to use. None leaves it to what Gemini CLI finds in `.env` files."""
        if chosen := dig(self._settings(env), "security", "auth", "selectedType"):
            return str(chosen)
        if env.get("GOOGLE_GENAI_USE_GCA") == "true":
            return GOOGLE_LOGIN
        if env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return "vertex-ai"
        if (_home(env) / "oauth_creds.json").exists() and not self.config.use_api_key:
            return GOOGLE_LOGIN
        return API_KEY if env.get("GEMINI_API_KEY") else None

    def read(self, turn: Turn, output: Finished) -> Reply:
        start: Event = {}
        result: Event = {}
        said: list[str] = []
        calls: dict[str, tuple[str, str]] = {}
        denials, complaint = [], ""
        for event in read_events(output):
            match event:
                case {"type": "init"}:
                    start = event
                case {"type": "message", "role": "assistant", "content": str(text)}:
                    said.append(text)
                case {"type": "tool_use", "tool_id": str(id), "tool_name": str(tool)}:
                    calls[id] = (tool, describe_call(tool, event.get("parameters")))
                    said.clear()
                case {"type": "tool_result", "tool_id": str(id)} if id in calls:
                    denials += [calls[id][1]] if _was_denied(event) else []
                case {"type": "error", "message": str(complaint)}:
                    pass
                case {"type": "result"}:
                    result = event
        stats = result.get("stats") or {}
        error = _failure(turn, output, result, complaint, bool(said))
        return Reply(
            session=start.get("session_id"),
            model=_main_model(stats) or start.get("model"),
            tools=sorted({tool for tool, _ in calls.values()}),
            answer=None if error else json_in("".join(said)),
            usage=_usage(stats),
            error=error,
            denials=denials,
        )

    def activity(self, line: bytes) -> str | None:
        match parse_event(line):
            case {"type": "tool_use", "tool_name": str(tool), "parameters": arguments}:
                return describe_call(tool, arguments)
        return None

    def account(self, env: Mapping[str, str]) -> Account:
        # Never a remedy: a key may also be in a `.env` file or in the system's keychain.
        login = self._login(env)
        if login is None:
            return Account("whichever key Gemini CLI finds in a .env file; no login is set up")
        return Account(ACCOUNTS.get(login, f"your {login} login"))

    def launch_against(self, turn: Turn, url: str) -> Launch:
        login = self._login(turn.env) or API_KEY
        if login != API_KEY:
            account = self.account(turn.env).description
            raise CannotProbe(
                f"with {account} Gemini CLI must reach Google, so it cannot be probed;"
                " a Gemini API key can be"
            )
        launch = self.launch(turn)
        return fenced(replace(launch, env={**launch.env, "GOOGLE_GEMINI_BASE_URL": url}), url)

    def configuration(self, turn: Turn) -> list[Path | str]:
        system = (Path("/etc/gemini-cli"), Path("/Library/Application Support/GeminiCli"))
        return [
            json.dumps([self._login(turn.env), self._settings(turn.env)]),
            _home(turn.env) / ".env",
            *sorted(path for folder in system for path in folder.rglob("*")),
        ]

    def instruction_files(self, turn: Turn) -> list[Path]:
        return [_home(turn.env) / "GEMINI.md", _home(turn.env) / "system.md"]


def _home(env: Mapping[str, str]) -> Path:
    return user_folder(env, "GEMINI_CLI_HOME") / ".gemini"


def _main_model(stats: Event) -> str | None:
    """`init` repeats an alias such as `auto`, and a small model is asked where to route."""
    models = stats.get("models") or {}
    return max(reversed(models), key=lambda name: models[name]["input_tokens"], default=None)


def _usage(stats: Event) -> Usage:
    sent, answered = stats.get("input_tokens", 0), stats.get("output_tokens", 0)
    # Thinking is billed as output, but counted only in the total.
    return Usage(sent, max(answered, stats.get("total_tokens", 0) - sent))


def _was_denied(result: Event) -> bool:
    outside = str(dig(result, "error", "message")).startswith("Path not in workspace")
    return outside or dig(result, "error", "type") in ("policy_violation", "tool_not_registered")


def _failure(
    turn: Turn, output: Finished, result: Event, complaint: str, answered: bool
) -> Failure | None:
    resumed, code = turn.request.session is not None, output.exit.code or 0
    if result.get("status") == "success":
        if answered:
            return None
        if complaint or dig(result, "stats", "total_tokens"):
            return Failure("failed", one_line(complaint) or "the model ended without an answer")
        return overflow("Gemini CLI ended without asking the model", resumed=resumed)
    if result:
        message = dig(result, "error", "message") or complaint or "it named no cause"
        # The exit status is the HTTP status modulo 256.
        return provider_failure(code + 256 if code >= 400 - 256 else None, message, resumed=resumed)
    if lost := re.search(r"Error resuming session.*", output.stderr_tail()):
        return Failure("session_lost", one_line(lost[0]))
    return replace(crash(output), kind="auth") if code == NO_LOGIN_STATUS else crash(output)
