"""Claude Code."""

import json
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from prizm.agents import claude_settings as settings
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import (
    Event,
    api_failure,
    crash,
    describe_call,
    dig,
    parse_event,
    read_events,
)
from prizm.agents.leftovers import prepare_workspace, remove_leftovers
from prizm.agents.probe import ProbedAgent, fenced
from prizm.agents.proofs import ANSWER_TOOL
from prizm.agents.queries import query
from prizm.agents.user_settings import REVIEWER_SYSTEM_PROMPT
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.repo.push_block import with_numbered_block
from prizm.text import one_line

ALWAYS = "-p --verbose --input-format stream-json --output-format stream-json"
WORKER = [
    *("--allowedTools", "Bash,Read,Skill,Edit(./**)"),
    # A turn ends with its answer, in the workspace where it began.
    *("--disallowedTools", "EnterWorktree,ExitWorktree,CronCreate,ScheduleWakeup,Monitor"),
]
REVIEWER = [
    *("--tools", "", "--setting-sources", ""),
    *("--strict-mcp-config", "--safe-mode", "--disable-slash-commands"),
    # The usual one describes the machine and tools that it does not have.
    *("--system-prompt", REVIEWER_SYSTEM_PROMPT),
]
API_KEY = "ANTHROPIC_API_KEY"
MAX_TEMP_PATH_BYTES = 70
# What a session hands to its commands, of which Prizm may be one.
INHERITED = (
    *("CLAUDECODE", "CLAUDE_PID", "CLAUDE_EFFORT", "CLAUDE_CODE_CHILD_", "CLAUDE_CODE_SESSION_"),
    *("CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT"),
    *("CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_STARTER_"),
)
# The logins, and the switches that send requests to another provider.
CREDENTIALS = ("ANTHROPIC_AUTH_", "ANTHROPIC_CUSTOM_H", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_")


class Claude(ProbedAgent):
    name = "claude"
    program = "claude"
    variable_prefixes = ("ANTHROPIC_", "CLAUDE_", "ENABLE_")
    tool_events = (
        rb'"type":"tool_use","id":"([^"]+)"',
        rb'^\{"type":"user".*?"tool_use_id":"([^"]+)"',
    )

    def launch(self, turn: Turn) -> Launch:
        env = self._environment(turn.env)
        if turn.request.role == "reviewer":
            variables, login = settings.for_reviewer(env, self.checkout)
            return self._launch(turn, env | variables, login)
        prepare_workspace(turn, self.checkout)
        # Its sandbox replaces GIT_CONFIG_PARAMETERS.
        env = with_numbered_block(env)
        # Its sandbox makes sockets there. If their paths are too long, it goes on without one.
        if len(env.get("TMPDIR", "").encode()) > MAX_TEMP_PATH_BYTES:
            env["TMPDIR"] = "/tmp"
        return self._launch(turn, env, settings.for_worker(turn, self.checkout, self.config))

    def launch_against(self, turn: Turn, url: str) -> Launch:
        env = {**turn.env, **settings.for_reviewer(turn.env, self.checkout)[0]}
        env = {key: env[key] for key in env if not key.startswith(INHERITED + CREDENTIALS)}
        redirect = {"ANTHROPIC_BASE_URL": url, API_KEY: "probe", "CLAUDE_CODE_MAX_RETRIES": "0"}
        return fenced(self._launch(turn, env | redirect, {"env": redirect}), url)

    def _launch(self, turn: Turn, env: dict[str, str], extra: dict[str, Any]) -> Launch:
        request = turn.request
        file = turn.folder / "settings.json"
        file.touch(0o600)
        file.write_text(json.dumps(extra))
        argv = [*self.command, *ALWAYS.split(), "--permission-mode", "dontAsk"]
        argv += WORKER if request.role == "worker" else REVIEWER
        argv += ["--settings", str(file), "--json-schema", json.dumps(request.schema)]
        options = {"model": request.model, "effort": self.config.effort, "resume": request.session}
        argv += [f"--{option}={value}" for option, value in options.items() if value]
        # A command in the background would keep the turn open after its answer.
        env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
        if request.role == "reviewer":
            env["ENABLE_TOOL_SEARCH"] = "false"
        message = {"role": "user", "content": request.prompt}
        # Without `client_composed`, @file and /command in the prompt are acted on.
        line = {"type": "user", "message": message, "client_composed": True}
        return Launch(argv=argv, env=env, stdin=msgspec.json.encode(line) + b"\n")

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        own = {key: value for key, value in env.items() if not key.startswith(INHERITED)}
        # With a gateway the key is the gateway's, and the subscription's token must not go there.
        if API_KEY in own and not self.config.use_api_key and not own.get("ANTHROPIC_BASE_URL"):
            keyless = {key: value for key, value in own.items() if key != API_KEY}
            if self._login(keyless).get("authMethod") in ("claude.ai", "oauth_token"):
                return keyless
        return own

    def _login(self, env: Mapping[str, str]) -> Event:
        return parse_event(
            query([*self.command, "auth", "status"], env, self.checkout).stdout.encode()
        )

    def has_sandbox(self, env: Mapping[str, str]) -> bool:
        found = (shutil.which(name, path=env.get("PATH")) for name in ("bwrap", "socat"))
        return sys.platform == "darwin" or all(found)

    def account(self, env: Mapping[str, str]) -> Account:
        used = self._environment(env)
        login = self._login(used)
        if login.get("loggedIn") is False:
            return Account("no account", f"run `claude auth login`, or set {API_KEY}.")
        match login.get("authMethod"):
            case "claude.ai":
                who = f" of {login['email']}" if login.get("email") else ""
                billed = f"the Claude {login.get('subscriptionType') or 'account'} login{who}"
            case "oauth_token":
                billed = "the account of the token that Claude Code is given"
            case "api_key" | "api_key_helper":
                billed = f"the API key from {login.get('apiKeySource')}, billed by use"
            case "third_party":
                billed = f"your {login.get('apiProvider')} account"
            case _:
                billed = "whichever account Claude Code is logged in to"
        if API_KEY in env and API_KEY not in used:
            billed += f" ({API_KEY} is ignored unless [agent] use_api_key = true)"
        return Account(billed)

    def configuration(self, turn: Turn) -> list[Path | str]:
        return [*settings.managed_files(), str(settings.for_reviewer(turn.env, self.checkout))]

    def instruction_files(self, turn: Turn) -> list[Path]:
        return [settings.user_home(turn.env) / "CLAUDE.md"]

    def read(self, turn: Turn, output: Finished) -> Reply:
        remove_leftovers(turn.cwd, turn.folder)
        last: dict[str, Event] = {}
        tools: set[str] = set()
        tokens_by_message = {}
        for event in read_events(output):
            kind = event.get("subtype") if event.get("type") == "system" else event.get("type")
            if kind == "init":
                tools.update(event["tools"], (server["name"] for server in event["mcp_servers"]))
            elif kind == "assistant":
                tokens_by_message[dig(event, "message", "id")] = dig(event, "message", "usage")
            if not event.get("parent_tool_use_id"):
                last[str(kind)] = event
        init, result = last.get("init", {}), last.get("result", {})
        by_model = result.get("model_usage_since_last_result")
        return Reply(
            session=init.get("session_id"),
            model=init.get("model"),
            tools=sorted(tools - {ANSWER_TOOL}),
            answer=result.get("structured_output"),
            # A turn that was cut short has no totals.
            usage=sum(map(_usage, (by_model or tokens_by_message).values()), Usage()),
            error=_failure(last, bool(turn.request.session), output),
            denials=[
                describe_call(denial["tool_name"], denial.get("tool_input"))
                for denial in result.get("permission_denials", [])
            ],
        )

    def activity(self, line: bytes) -> str | None:
        event = parse_event(line)
        if event.get("subtype") == "api_retry":
            return f"retrying after an error ({event.get('error')})"
        blocks = dig(event, "message", "content") if event.get("type") == "assistant" else None
        for block in blocks or []:
            if block["type"] == "tool_use" and block["name"] != ANSWER_TOOL:
                return describe_call(block["name"], block.get("input"))
        return None


def _usage(figures: Event | None) -> Usage:
    def total(*names: str) -> Any:
        return sum(dig(figures, name) or 0 for name in names)

    return Usage(
        total("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        + total("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
        total("outputTokens", "output_tokens"),
        total("costUSD"),
    )


def _failure(last: dict[str, Event], is_resumed: bool, output: Finished) -> Failure | None:
    result = last.get("result")
    if not result:
        return crash(output)
    if not result.get("is_error"):
        return None if "init" in last else crash(output)
    if result.get("subtype") == "error_max_structured_output_retries":
        return None
    message = one_line("; ".join(result.get("errors") or []) or str(result.get("result")))
    if is_resumed and ("init" not in last or result.get("terminal_reason") == "prompt_too_long"):
        return Failure("session_lost", message)
    match dig(last, "assistant", "error"):
        case "authentication_failed" | "billing_error":
            return Failure("auth", message)
        case "rate_limit":
            limit = dig(last, "rate_limit_event", "rate_limit_info")
            resets_at = dig(limit, "resetsAt") if dig(limit, "status") == "rejected" else None
            return Failure("rate_limit", message, resets_at and max(0, resets_at - time.time()))
    return api_failure(result.get("api_error_status"), message)
