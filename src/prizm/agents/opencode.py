"""OpenCode."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prizm.agents.answers import json_in, with_schema
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import Event, describe_call, dig, parse_event, read_events
from prizm.agents.probe import CannotProbe, ProbedAgent, fenced
from prizm.agents.provider_errors import overflow, provider_failure
from prizm.agents.queries import query
from prizm.agents.user_settings import (
    REVIEWER_SYSTEM_PROMPT,
    merged,
    only,
    parse_settings,
    private_folder,
    read_settings,
    user_folder,
    without_api_keys,
)
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.text import one_line, tail

CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
# Otherwise the first refused call ends the turn, with status 0 and no answer.
WORKER_CONFIG = {"experimental": {"continue_loop_on_deny": True}}
REVIEWER = "prizm-reviewer"
DENY_ALL = {"permission": {"*": "deny"}}
REVIEWER_CONFIG = {
    **DENY_ALL,
    "agent": {REVIEWER: {"mode": "primary", "prompt": REVIEWER_SYSTEM_PROMPT, **DENY_ALL}},
    "compaction": {"auto": False},
    "share": "disabled",
    "snapshot": False,
}
DENIALS = ("The user has specified a rule", "The user rejected", "Model tried to call unavailable")
SUBAGENTS_INCLUDED = """\
with recursive family(id) as
  (select '{session}' union select session.id from session join family on parent_id = family.id)
select sum(tokens_input + tokens_cache_read + tokens_cache_write) as input_tokens,
  sum(tokens_output + tokens_reasoning) as output_tokens, sum(cost) as cost_usd
from session where id in family"""

# Only the log names the model, and tells why OpenCode waits.
_LOG = r"^timestamp=\S+ level=\w+ run=\w+ message="
_REQUEST = re.compile(
    _LOG + r'(?:stream|"stream error") providerID=(\S+) modelID=(\S+) \S+ small=false'
    r' agent=(?!compaction )\S+ mode=(?!subagent)\w+(?: error\.error="(.*)")?',
    re.MULTILINE,
)
_CAUSE = re.compile(_LOG + r'failed .*? error="(.*?)" cause=', re.MULTILINE)


class OpenCode(ProbedAgent):
    name = program = "opencode"
    variable_prefixes = ("OPENCODE_",)

    def launch(self, turn: Turn) -> Launch:
        return self._launch(turn, {})

    def _launch(self, turn: Turn, extra_config: dict[str, Any]) -> Launch:
        request = turn.request
        model = request.model or self.config.model
        # With a title, no model is asked to invent one.
        argv = [*self.command, "run", "--format", "json", f"--title=Prizm {request.task.id}"]
        argv += ["--print-logs", "--log-level", "INFO"]
        argv += ["--model", model] if model else []
        argv += ["--variant", self.config.effort] if self.config.effort else []
        argv += ["--session", request.session] if request.session else []
        env = self._billed_as_chosen(turn.env, model)
        if request.role == "worker":
            config = merged(WORKER_CONFIG, parse_settings(env.get("OPENCODE_CONFIG_CONTENT", "")))
            for name in CONFIG_NAMES:
                # One that is not committed is missing from the worktree, with its deny rules.
                if (self.checkout / name).exists() and not (turn.cwd / name).exists():
                    env.setdefault("OPENCODE_CONFIG", str(self.checkout / name))
        else:
            argv += ["--pure", "--agent", REVIEWER]
            config = merged(self._providers(turn.env), REVIEWER_CONFIG, extra_config)
            env = self._apart_from_the_users_config(env)
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)
        stdin = with_schema(request.prompt, request.schema).encode(errors="replace")
        return Launch(argv=argv, env=env, stdin=stdin)

    def _apart_from_the_users_config(self, env: dict[str, str]) -> dict[str, str]:
        """Configurations only add up, so no flag takes back a tool or an instruction file."""
        dropped = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_PERMISSION")
        empty = str(private_folder(self))
        return {name: value for name, value in env.items() if name not in dropped} | {
            "XDG_CONFIG_HOME": empty,
            # Moves ~/.opencode, ~/.claude and ~/.agents. Moving HOME would lose cloud logins.
            "OPENCODE_TEST_HOME": empty,
            "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            # It would download its plugin library into the empty folder.
            "npm_config_offline": "true",
        }

    def _providers(self, env: Mapping[str, str]) -> dict[str, Any]:
        """The part of the user's configuration that says how to reach a model."""
        moved = [Path(env[name]) for name in ("OPENCODE_CONFIG_DIR",) if env.get(name)]
        folders = [self.checkout, self.checkout / ".opencode", _dot_folder(env), *moved]
        files = [_config_folder(env) / name for name in ("config.json", *CONFIG_NAMES)]
        files += [Path(env["OPENCODE_CONFIG"])] if env.get("OPENCODE_CONFIG") else []
        files += [folder / name for folder in folders for name in CONFIG_NAMES]
        inline = parse_settings(env.get("OPENCODE_CONFIG_CONTENT", ""))
        config = merged(*map(_with_absolute_references, files), inline)
        return only(config, "provider", "model", "enabled_providers", "disabled_providers")

    def _billed_as_chosen(self, env: Mapping[str, str], model: str | None) -> dict[str, str]:
        subscriptions = _subscriptions(env)
        if self.config.use_api_key or not subscriptions:
            return dict(env)
        if not (model or self._providers(env).get("model")):
            # OpenCode could pick any provider whose key it finds.
            return without_api_keys(env)
        keys = {f"{provider.upper()}_API_KEY" for provider in subscriptions}
        return {name: value for name, value in env.items() if name not in keys}

    def read(self, turn: Turn, output: Finished) -> Reply:
        session, usage, text, ended = None, Usage(), "", False
        error: Event = {}
        tools, denials = set(), []
        for event in read_events(output):
            session = event.get("sessionID", session)
            match event:
                case {"type": "step_start"}:
                    text, ended = "", False
                case {"type": "text", "part": {"text": str(more)}}:
                    text += more
                case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(state)}}:
                    tools.add(tool)
                    if str(state.get("error")).startswith(DENIALS):
                        denials.append(describe_call(tool, state.get("input")))
                case {"type": "step_finish", "part": dict(step)}:
                    usage += _usage(step)
                    # It goes on after an overflow that compaction has mended.
                    error, ended = {}, step.get("reason") != "tool-calls"
                case {"type": "error", "error": dict(error)}:
                    ended = False
        log = output.stderr_tail()
        provider, model, last_error = [("", "", ""), *_REQUEST.findall(log)][-1]
        if "task" in tools and session:
            usage = self._usage_with_subagents(turn, session) or usage
        return Reply(
            session=session,
            model=f"{provider}/{model}" if model else None,
            tools=sorted(tools),
            answer=json_in(text) if ended else None,
            usage=usage,
            error=None if ended else _failure(turn, output, error, last_error),
            denials=denials,
        )

    def _usage_with_subagents(self, turn: Turn, session: str) -> Usage | None:
        """No event tells what a sub-agent used."""
        sql = SUBAGENTS_INCLUDED.format(session=re.sub(r"\W", "", session))
        printed = query([*self.command, "db", "--format", "json", sql], turn.env)
        totals = json_in(printed.stdout)
        if not totals or None in totals.values():
            return None
        return Usage(**totals).since(turn.used_before)

    def activity(self, line: bytes) -> str | None:
        match parse_event(line):
            case {"type": "tool_use", "part": {"tool": str(tool), "state": state}}:
                return describe_call(tool, dig(state, "input"))
        return None

    def account(self, env: Mapping[str, str]) -> Account:
        # Never a remedy: OpenCode has free models that need no login.
        model = self.config.model or self._providers(env).get("model")
        subscriptions = _subscriptions(env)
        if not model:
            logins = f" (you are logged in to {', '.join(subscriptions)})" if subscriptions else ""
            return Account(f"the provider of the model that OpenCode picks{logins}")
        provider = model.partition("/")[0]
        kind = "subscription" if provider in subscriptions else "API key or credit"
        return Account(f"your {provider} {kind}")

    def launch_against(self, turn: Turn, url: str) -> Launch:
        model = turn.request.model or self.config.model or self._providers(turn.env).get("model")
        if model:
            models = [model]
        else:
            env = self._launch(turn, {}).env
            models = query([*self.command, "models", "--pure"], env).stdout.split()
        providers = {name.partition("/")[0] for name in models}
        if not providers:
            raise CannotProbe("OpenCode lists no model")
        for provider in providers.intersection(_subscriptions(turn.env)):
            raise CannotProbe(
                f"OpenCode sends a {provider} subscription's requests to an address of its own,"
                " so it cannot be probed; an API key can be"
            )
        redirected = {provider: {"options": {"baseURL": f"{url}/v1"}} for provider in providers}
        return fenced(self._launch(turn, {"provider": redirected}), url)

    def configuration(self, turn: Turn) -> list[Path | str]:
        managed = (Path("/etc/opencode"), Path("/Library/Application Support/opencode"))
        return [
            json.dumps([self._providers(turn.env), _subscriptions(turn.env)]),
            *(folder / name for folder in managed for name in CONFIG_NAMES),
        ]

    def instruction_files(self, turn: Turn) -> list[Path]:
        home = _dot_folder(turn.env).parent
        return [_config_folder(turn.env) / "AGENTS.md", home / ".claude/CLAUDE.md"]


def _config_folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "XDG_CONFIG_HOME", ".config") / "opencode"


def _dot_folder(env: Mapping[str, str]) -> Path:
    return user_folder(env, "HOME") / ".opencode"


def _with_absolute_references(path: Path) -> dict[str, Any]:
    """`{file:key.txt}` is relative to the file in which it stands."""
    folder = json.dumps(f"{path.parent}/")[1:-1]
    text = json.dumps(read_settings(path))
    return parse_settings(re.sub(r"\{file:(?![/~])", lambda start: start[0] + folder, text))


def _subscriptions(env: Mapping[str, str]) -> list[str]:
    logins = read_settings(user_folder(env, "XDG_DATA_HOME", ".local/share") / "opencode/auth.json")
    return [provider for provider, login in logins.items() if dig(login, "type") == "oauth"]


def _usage(step: Event) -> Usage:
    def count(*keys: str) -> int:
        return int(dig(step, "tokens", *keys) or 0)

    sent = count("input") + count("cache", "read") + count("cache", "write")
    return Usage(sent, count("output") + count("reasoning"), step.get("cost") or 0.0)


def _failure(turn: Turn, output: Finished, error: Event, logged_error: str) -> Failure:
    resumed, log = turn.request.session is not None, output.stderr_tail()
    message = str(dig(error, "data", "message") or error.get("name"))
    match error.get("name"):
        case "ContextOverflowError":
            return overflow(message, resumed=resumed)
        case "ProviderAuthError":
            return Failure("auth", one_line(message))
        case "UnknownError" if causes := _CAUSE.findall(log):
            return Failure("failed", one_line(causes[-1]))
        case str():
            wait = str(dig(error, "data", "responseHeaders", "retry-after"))
            retry_after = float(wait) if wait.isdecimal() else None
            status = dig(error, "data", "statusCode")
            return provider_failure(status, message, resumed=resumed, retry_after=retry_after)
    if logged_error:
        # It waits out a limit in silence, until the idle timeout ends the turn.
        return provider_failure(None, logged_error, resumed=resumed)
    printed = tail(re.sub(_LOG + ".*\n", "", log, flags=re.MULTILINE), 1000)
    if resumed and "Session not found" in printed:
        return Failure("session_lost", one_line(printed))
    detail = printed or "it printed no error"
    return Failure("failed", f"the agent exited with status {output.exit.code}: {detail}")
