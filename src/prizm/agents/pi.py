"""Pi."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from prizm.agents.answers import json_in, with_schema
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import Event, crash, describe_call, dig, parse_event, read_events
from prizm.agents.literal import no_command
from prizm.agents.probe import CannotProbe, ProbedAgent, fenced
from prizm.agents.provider_errors import provider_failure
from prizm.agents.queries import query
from prizm.agents.user_settings import (
    REVIEWER_SYSTEM_PROMPT,
    read_settings,
    user_folder,
    without_api_keys,
)
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.text import one_line

REVIEWER_FLAGS = [
    *("--no-tools", "--no-extensions", "--no-mcp", "--no-skills", "--no-prompt-templates"),
    *("--no-context-files", "--no-approve", "--offline"),
    # Both, or SYSTEM.md and APPEND_SYSTEM.md are sent.
    *("--system-prompt", REVIEWER_SYSTEM_PROMPT, "--append-system-prompt", ""),
]
# The others find their address elsewhere, or speak a protocol that the recorder does not.
REDIRECTABLE_APIS = (
    "anthropic-messages",
    "google-generative-ai",
    "openai-completions",
    "openai-responses",
)
REDIRECTION = "export default (pi) => pi.registerProvider({provider}, {{baseUrl: {url}}});\n"
LOGIN_REMEDY = "start `pi` and type /login."


class Pi(ProbedAgent):
    name = program = "pi"
    variable_prefixes = ("PI_",)
    tool_events = (
        rb'^\{"type":"tool_execution_start","toolCallId":"([^"]+)"',
        rb'^\{"type":"tool_execution_end","toolCallId":"([^"]+)"',
    )

    def launch(self, turn: Turn) -> Launch:
        request = turn.request
        model = request.model or self.config.model
        argv = [*self.command, "--print", "--mode", "json"]
        argv += ["--model", model] if model else []
        argv += ["--thinking", self.config.effort] if self.config.effort else []
        argv += ["--session", request.session] if request.session else []
        argv += REVIEWER_FLAGS if request.role == "reviewer" else self._trust(turn.env)
        prompt = no_command(with_schema(request.prompt, request.schema))
        return Launch(
            argv=argv, env=self._environment(turn.env, model), stdin=prompt.encode(errors="replace")
        )

    def _trust(self, env: Mapping[str, str]) -> list[str]:
        """Pi trusts by path, so in a worktree it would skip the project's settings and guards."""
        decisions = read_settings(_home(env) / "trust.json")
        checkout = self.checkout.resolve()
        for folder in (checkout, *checkout.parents):
            if isinstance(trusted := decisions.get(str(folder)), bool):
                return ["--approve" if trusted else "--no-approve"]
        return []

    def _environment(self, env: Mapping[str, str], model: str | None) -> Mapping[str, str]:
        """A login beats its own provider's key, but Pi could pick another provider by its key."""
        chosen = model or read_settings(_home(env) / "settings.json").get("defaultModel")
        logins = read_settings(_home(env) / "auth.json").values()
        subscribed = any(dig(login, "type") == "oauth" for login in logins)
        keep_keys = chosen or self.config.use_api_key or not subscribed
        return env if keep_keys else without_api_keys(env)

    def read(self, turn: Turn, output: Finished) -> Reply:
        session: str | None = None
        usage, tools, denials = Usage(), set(), []
        last: Event = {}
        calls: dict[str, str] = {}
        for event in read_events(output):
            match event:
                case {"type": "session", "id": str(session)}:
                    pass
                case {"type": "message_end", "message": {"role": "assistant"}}:
                    last = event["message"]
                    usage += _usage(last.get("usage"))
                case {"type": "compaction_end"}:
                    usage += _usage(dig(event, "result", "usage"))
                case {"type": "tool_execution_start", "toolCallId": str(id), "toolName": str(tool)}:
                    tools.add(tool)
                    calls[id] = describe_call(tool, event.get("args"))
                case {"type": "tool_execution_end", "toolCallId": str(id)} if id in calls:
                    denials += [calls[id]] if _was_blocked(event) else []
        error = _failure(turn, output, last)
        return Reply(
            session=session,
            model=f"{last.get('provider')}/{last.get('model')}" if last else None,
            tools=sorted(tools),
            answer=None if error else json_in(_text(last)),
            usage=usage,
            error=error,
            denials=denials,
        )

    def activity(self, line: bytes) -> str | None:
        match parse_event(line):
            case {"type": "tool_execution_start", "toolName": str(tool), "args": arguments}:
                return describe_call(tool, arguments)
            case {"type": "auto_retry_start", "errorMessage": str(message)}:
                return one_line(f"retrying after: {message}", 200)
        return None

    def account(self, env: Mapping[str, str]) -> Account:
        provider = self._model(env, self.config.model, ["--offline"]).get("provider")
        if not provider:
            return Account("none: Pi has no model to use", LOGIN_REMEDY)
        check = ["auth", "check", "--provider", provider, "--json", "--no-refresh"]
        match parse_event(query([*self.command, *check], env).stdout.encode()):
            case {"authType": "oauth"}:
                return Account(f"your {provider} subscription")
            case {"authType": "api_key"}:
                return Account(f"your {provider} API key")
        return Account(f"your {provider} account, for which Pi has no login stored")

    def _model(self, env: Mapping[str, str], model: str | None, flags: list[str]) -> Event:
        """The model that Pi would pick, with its provider and protocol."""
        argv = [*self.command, "--mode", "rpc", "--no-session", "--no-mcp", *flags]
        argv += ["--model", model] if model else []
        printed = query(argv, self._environment(env, model), stdin=b'{"type":"get_state"}\n')
        for line in printed.stdout.encode().split(b"\n"):
            if isinstance(found := dig(parse_event(line), "data", "model"), dict):
                return {} if found.get("provider") == "unknown" else found
        return {}

    def launch_against(self, turn: Turn, url: str) -> Launch:
        model = self._model(turn.env, turn.request.model or self.config.model, REVIEWER_FLAGS)
        provider = model.get("provider")
        if not provider:
            raise CannotProbe("Pi has no such model once its extensions are switched off")
        if model.get("api") not in REDIRECTABLE_APIS or provider == "github-copilot":
            raise CannotProbe(f"Pi's provider {provider} cannot be redirected to the probe")
        extension = turn.folder / "redirect.js"
        extension.write_text(REDIRECTION.format(provider=json.dumps(provider), url=json.dumps(url)))
        launch = self.launch(turn)
        return fenced(replace(launch, argv=[*launch.argv, "--extension", str(extension)]), url)

    def configuration(self, turn: Turn) -> list[Path | str]:
        return [_home(turn.env) / name for name in ("settings.json", "models.json", "mcp.json")]

    def instruction_files(self, turn: Turn) -> list[Path]:
        names = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "SYSTEM.md", "APPEND_SYSTEM.md")
        return [_home(turn.env) / name for name in names]


def _home(env: Mapping[str, str]) -> Path:
    return user_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")


def _usage(used: Any) -> Usage:
    sent = sum(dig(used, key) or 0 for key in ("input", "cacheRead", "cacheWrite"))
    return Usage(sent, dig(used, "output") or 0, dig(used, "cost", "total") or 0.0)


def _text(message: Any) -> str:
    return "".join(dig(block, "text") or "" for block in dig(message, "content") or [])


def _was_blocked(end: Event) -> bool:
    """Pi has no permission rules, but an extension can stop a call. Such a call has no duration."""
    mistake = re.match(r"Validation failed|Tool .* not found", _text(end.get("result")))
    return bool(end.get("isError")) and "durationMs" not in end and not mistake


def _failure(turn: Turn, output: Finished, last: Event) -> Failure | None:
    """Pi exits with 0 after a provider's error."""
    if last.get("stopReason") in ("error", "aborted"):
        message = str(last.get("errorMessage") or "the request was aborted")
        status = re.search(r'(?:^|error \(|"code\\?": ?)([45]\d\d)\b', message)
        resumed = turn.request.session is not None
        return provider_failure(int(status[1]) if status else None, message, resumed=resumed)
    if last.get("stopReason") in ("stop", "length"):
        return None
    printed = output.stderr_tail()
    if lost := re.search(r"^(No session found|Session found in different).*", printed, re.M):
        return Failure("session_lost", one_line(lost[0]))
    if refused := re.search(r"^(No API key found|Authentication failed).*", printed, re.M):
        return Failure("auth", one_line(refused[0]))
    return crash(output)
