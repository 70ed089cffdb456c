"""OpenAI's Codex CLI."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from prizm.agents import codex_settings as settings
from prizm.agents.answers import json_in, strict_schema
from prizm.agents.base import Account, Launch, Turn
from prizm.agents.events import Event, crash, describe_call, dig, parse_event, read_events
from prizm.agents.leftovers import prepare_workspace, remove_leftovers
from prizm.agents.probe import ProbedAgent, fenced
from prizm.agents.provider_errors import provider_failure
from prizm.agents.queries import query
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.text import one_line

MAX_PROMPT_CHARACTERS = 2**20
API_KEYS = ("CODEX_API_KEY", "OPENAI_API_KEY")
# What a session hands to its commands, of which Prizm may be one.
INHERITED = ("CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_SANDBOX", "CODEX_CI")
NO_TOOL = ("agent_message", "reasoning", "error", None)
NO_ACCESS = re.compile(
    r"Quota exceeded|Missing environment variable|(log|sign) ?in again|out of credits", re.I
)


class Codex(ProbedAgent):
    name = "codex"
    program = "codex"
    reports_cost = False
    variable_prefixes = ("CODEX_", "OPENAI_")
    tool_events = (
        rb'^\{"type":"item.started","item":\{"id":"([^"]+)","type":"(?!todo_list)',
        rb'^\{"type":"item.completed","item":\{"id":"([^"]+)"',
    )

    def launch(self, turn: Turn) -> Launch:
        return self._launch(turn, self._environment(turn.env), {})

    def launch_against(self, turn: Turn, url: str) -> Launch:
        redirect: Event = {
            "cli_auth_credentials_store": "ephemeral",
            "openai_base_url": f"{url}/v1",
        }
        # The built-in provider has tools of its own, so it is probed as itself.
        if settings.provider(turn.env) != "openai":
            redirect["model_providers.probe"] = {"name": "probe", "base_url": f"{url}/v1"}
        redirect["model_provider"] = "probe" if "model_providers.probe" in redirect else "openai"
        return fenced(self._launch(turn, {**turn.env, "CODEX_API_KEY": "probe"}, redirect), url)

    def _launch(self, turn: Turn, env: Mapping[str, str], overrides: Event) -> Launch:
        request, prompt = turn.request, turn.request.prompt
        schema = turn.folder / "schema.json"
        schema.write_text(json.dumps(strict_schema(request.schema)))
        if request.role == "worker":
            prepare_workspace(turn, self.checkout, settings.of_project(self.checkout))
            flags, options = settings.for_worker(self, turn)
            if len(prompt) > MAX_PROMPT_CHARACTERS:
                file = turn.folder / "prompt.txt"
                file.write_text(prompt, "utf-8")
                prompt = f"This message is too long to send. Read it in {file}, and follow it."
        else:
            flags, options = settings.for_reviewer(self, turn)
            env = {**env, "CODEX_HOME": str(settings.home_of(self, turn))}
        options |= settings.skills_off(turn, prompt) | overrides | {"approval_policy": "never"}
        if self.config.effort:
            options["model_reasoning_effort"] = self.config.effort
        argv = [*self.command, "exec", "--json", "--skip-git-repo-check", *flags]
        argv += ["--output-schema", str(schema), "--disable", "unbounded_connection_retries"]
        for key, value in options.items():
            argv += ["-c", f"{key}={settings.as_toml(value)}"]
        argv += [f"--model={request.model}"] if request.model else []
        argv += ["resume", request.session] if request.session else []
        return Launch(argv=[*argv, "-"], env=env, stdin=prompt.encode())

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        own = {key: value for key, value in env.items() if not key.startswith(INHERITED)}
        keyless = {key: value for key, value in own.items() if key not in API_KEYS}
        if keyless == own or self.config.use_api_key or settings.provider(env) != "openai":
            return own
        return keyless if "ChatGPT" in self._login(keyless) else own

    def _login(self, env: Mapping[str, str]) -> str:
        printed = query([*self.command, "login", "status"], env)
        return printed.stdout + printed.stderr

    def has_sandbox(self, env: Mapping[str, str]) -> bool:
        return query([*self.command, "sandbox", "--", "true"], env).code == 0

    def account(self, env: Mapping[str, str]) -> Account:
        if (provider := settings.provider(env)) != "openai":
            return Account(f"your account with the provider `{provider}`")
        used = self._environment(env)
        if used.get("CODEX_API_KEY"):
            return Account("the API key from CODEX_API_KEY, billed by use")
        login = self._login(used)
        if "ChatGPT" in login:
            ignored = " and ".join(key for key in API_KEYS if key in env and key not in used)
            note = f" ({ignored} is ignored unless [agent] use_api_key = true)" if ignored else ""
            return Account(f"the ChatGPT login{note}")
        if "API key" in login:
            return Account("the API key that Codex is logged in with, billed by use")
        # A command of the user's own, or an endpoint, can bring a login that is not seen here.
        is_usual = not self.config.command and "openai_base_url" not in settings.of_user(env)
        if "Not logged in" in login and is_usual and not used.get("OPENAI_API_KEY"):
            return Account("no account", "run `codex login`, or set CODEX_API_KEY.")
        return Account("whichever account Codex is set up with")

    def configuration(self, turn: Turn) -> list[Path | str]:
        return [*settings.files(turn.env), *sorted(Path("/etc/codex").glob("*.toml"))]

    def instruction_files(self, turn: Turn) -> list[Path]:
        return sorted(settings.user_home(turn.env).glob("AGENTS*.md"))

    def read(self, turn: Turn, output: Finished) -> Reply:
        remove_leftovers(turn.cwd, turn.folder)
        last: dict[str, Event] = {}
        tools, text = set(), ""
        for event in read_events(output):
            last[str(event.get("type"))] = event
            if (kind := dig(event, "item", "type")) == "agent_message":
                text = event["item"]["text"]
            elif kind not in NO_TOOL:
                tools.add(kind)
        session = dig(last, "thread.started", "thread_id")
        model, totals = self._from_saved_thread(turn, session) if session else (None, {})
        totals = dig(last, "turn.completed", "usage") or totals
        used = Usage(totals.get("input_tokens", 0), totals.get("output_tokens", 0))
        refusals = re.findall(r"router: error=(.*rejected.*)", output.stderr_tail(), re.I)
        return Reply(
            session=session,
            model=model,
            tools=sorted(tools),
            answer=json_in(text) if "turn.completed" in last else None,
            usage=used.since(turn.used_before) if session == turn.request.session else used,
            error=_failure(last, bool(turn.request.session), output),
            denials=[_refusal(message) for message in refusals],
        )

    def _from_saved_thread(self, turn: Turn, session: str) -> tuple[str | None, Event]:
        """No event names the model, or says what a failed turn used."""
        model = None
        totals: Event = {}
        for path in settings.home_of(self, turn).glob(f"sessions/*/*/*/*{session}.jsonl"):
            with path.open("rb") as lines:
                for line in lines:
                    if b'"turn_context"' in line[:200] or b'"token_count"' in line[:200]:
                        payload = parse_event(line).get("payload")
                        model = dig(payload, "model") or model
                        totals = dig(payload, "info", "total_token_usage") or totals
        return model, totals

    def activity(self, line: bytes) -> str | None:
        event = parse_event(line)
        item = event.get("item", {})
        match event.get("type"), dig(item, "type"):
            case "item.started", "command_execution":
                shell = re.fullmatch(r"\S+ -l?c (['\"]?)(.*)\1", item["command"], re.DOTALL)
                return describe_call("Shell", {"command": shell[2]} if shell else item)
            case _, "file_change":
                return describe_call("Edit", next(iter(item["changes"]), None))
            case "item.started", "mcp_tool_call" | "web_search":
                return describe_call(item.get("tool") or "Search", item)
            case "error", _:
                return one_line(event["message"], 200)
        return None


def _refusal(logged: str) -> str:
    return one_line(re.sub(r'^.*?Rejected\(\\"|\\"\)" \}$', "", logged), 200)


def _failure(last: dict[str, Event], is_resumed: bool, output: Finished) -> Failure | None:
    if "turn.completed" in last:
        return None
    message = dig(last, "turn.failed", "error", "message")
    if message is None:
        failure = crash(output)
        if "input_too_large" in failure.message:
            return Failure("failed", f"Codex takes at most {MAX_PROMPT_CHARACTERS:,} characters")
        is_lost = is_resumed and "thread.started" not in last and "rollout" in failure.message
        return replace(failure, kind="session_lost") if is_lost else failure
    if "hit your usage limit" in message:
        return Failure("rate_limit", one_line(message), _seconds_until_reset(message))
    if NO_ACCESS.search(message):
        return Failure("auth", one_line(message))
    status = re.search(r"status:? (\d{3})\b", message)
    return provider_failure(int(status[1]) if status else None, message, resumed=is_resumed)


def _seconds_until_reset(message: str) -> float | None:
    """From `again at 4:27 PM` or `again at Jan 10th, 2027 4:27 PM`, in local time."""
    now = datetime.now()
    if named := re.search(r"again at (?:(\w+ \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)", message):
        day = named[1] + named[2] if named[1] else f"{now:%b %d, %Y}"
        with suppress(ValueError):
            minute = datetime.strptime(f"{day} {named[3]}", "%b %d, %Y %I:%M %p")
            return max(0, (minute + timedelta(minutes=1)).timestamp() - now.timestamp())
    return None
