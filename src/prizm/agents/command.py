"""Any program as the agent: one JSON object in, one JSON object out."""

from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msgspec

from prizm.agents.base import Account, Agent, Launch, Proof, Request, TryLater, Turn
from prizm.agents.events import crash
from prizm.agents.turns import run_turn
from prizm.lifecycle.replies import Failure, Reply, Usage
from prizm.processes.jobs import Finished
from prizm.text import one_line

PROTOCOL = 1
CAPABILITIES_SCHEMA = {
    "type": "object",
    "properties": {
        "tools": {"type": "array", "items": {"type": "string"}},
        "resume": {"type": "boolean"},
    },
    "required": ["tools", "resume"],
}


class _Error(msgspec.Struct):
    kind: str = "failed"
    message: str | None = None
    retry_after: float | None = None

    def as_failure(self) -> Failure:
        message = self.message or self.kind
        match self.kind:
            case "rate_limit" | "auth" | "session_lost":
                return Failure(self.kind, message, self.retry_after)
        return Failure("failed", message)


class _Output(msgspec.Struct):
    session: str | None = None
    model: str | None = None
    tools: list[str] | None = None
    answer: Any = None
    usage: dict[str, Any] | None = None
    error: _Error | None = None


def as_sent(request: Request) -> dict[str, Any]:
    return {"protocol": PROTOCOL, **msgspec.structs.asdict(request)}


class CommandAgent(Agent):
    name = "command"
    program = ""
    # The protocol lets a program stay silent until it has its answer.
    default_idle_timeout = None

    def launch(self, turn: Turn) -> Launch:
        stdin = msgspec.json.encode(as_sent(turn.request)) + b"\n"
        return Launch(argv=self.command, env=turn.env, stdin=stdin)

    def reply(self, turn: Turn, output: Finished) -> Reply:
        last_line = b"".join(deque((line for line in output.lines() if line.strip()), maxlen=1))
        crashed = crash(output) if output.exit.code != 0 else None
        try:
            said = msgspec.json.decode(last_line, type=_Output)
            figures = {key: value for key, value in (said.usage or {}).items() if value}
            usage = msgspec.convert(figures, Usage, strict=False).since(Usage())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            shown = one_line(last_line[:400].decode(errors="replace"), 200) or "nothing"
            problem = f"the agent's last line is not a valid reply ({error}). It printed: {shown}"
            return Reply(error=crashed or Failure("failed", problem))
        return Reply(
            session=said.session,
            model=said.model,
            tools=said.tools,
            answer=said.answer,
            usage=usage,
            error=said.error.as_failure() if said.error else crashed,
        )

    def account(self, env: Mapping[str, str]) -> Account:
        return Account("whichever account your program uses")

    def prove_reviewer(self, turn: Turn) -> list[Proof]:
        """One good answer serves the run, since each of the reviewer's replies is checked too."""
        model = turn.request.model
        proofs = self._proven.get(model) or self._ask_capabilities(turn)
        if all(proof.holds for proof in proofs):
            self._proven[model] = proofs
        return proofs

    @cached_property
    def _proven(self) -> dict[str | None, list[Proof]]:
        return {}

    def _ask_capabilities(self, turn: Turn) -> list[Proof]:
        request = msgspec.structs.replace(
            turn.request,
            step="capabilities",
            session=None,
            prompt="Say which tools your reviewer has, and whether it can be resumed.",
            schema=CAPABILITIES_SCHEMA,
            input={},
        )
        reply = run_turn(self, msgspec.structs.replace(turn, request=request))
        if reply.error and reply.error.kind in ("rate_limit", "auth", "interrupted"):
            raise TryLater(reply.error)
        if reply.error:
            return [Proof("answers `capabilities`", False, reply.error.message)]
        said = reply.answer if isinstance(reply.answer, dict) else {}
        evidence = f"it answered {one_line(msgspec.json.encode(reply.answer).decode(), 200)}"
        return [
            Proof("has no tools", said.get("tools") == [], evidence),
            Proof("can be resumed", said.get("resume") is True, evidence),
        ]

    def activity(self, line: bytes) -> str | None:
        return None if line.startswith(b"{") else line.decode(errors="replace")
