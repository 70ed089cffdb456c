"""Runs one turn of any agent under the supervisor."""

from collections.abc import Callable

from msgspec.structs import replace

from prizm.agents.base import Agent, Turn
from prizm.lifecycle.replies import Failure, Reply
from prizm.processes import jobs


def run_turn(
    agent: Agent,
    turn: Turn,
    on_activity: Callable[[str], None] = lambda _: None,
) -> Reply:
    """If a runner that died had already started this turn, take its result instead."""

    def on_line(line: bytes) -> None:
        if activity := agent.activity(line):
            on_activity(activity)

    output = jobs.adopt(turn.folder, turn.should_stop, on_line)
    started_here = output is None
    if output is None:
        turn.folder.mkdir(parents=True, exist_ok=True)
        output = jobs.run(_job(agent, turn), turn.folder, turn.should_stop, on_line)
    reply = agent.reply(turn, output)
    if reply.error is None and reply.answer is not None:
        return reply
    error = _why_cut_short(agent, output.exit) or reply.error
    if error and error.kind == "interrupted" and started_here and not turn.should_stop():
        error = Failure("failed", "something killed the turn's supervisor")
    if error and error.kind == "failed":
        # A CLI that hangs after saying that its login or quota is gone has told the real cause.
        if reply.error and reply.error.kind in ("auth", "rate_limit"):
            return reply
        if output.exit.slept:
            error = Failure("interrupted", f"the machine slept during the turn: {error.message}")
    return replace(reply, error=error)


def _job(agent: Agent, turn: Turn) -> jobs.Job:
    launch = agent.launch(turn)
    return jobs.Job(
        argv=launch.argv,
        cwd=turn.cwd,
        env=launch.env,
        stdin=launch.stdin,
        timeout=agent.config.turn_timeout,
        idle_timeout=_idle_timeout(agent),
        tool_events=agent.tool_events,
        outlives_runner=True,
    )


def _idle_timeout(agent: Agent) -> float | None:
    return agent.config.idle_timeout or agent.default_idle_timeout


def _why_cut_short(agent: Agent, exit: jobs.Exit) -> Failure | None:
    match exit.ending:
        case "exited":
            return None
        case "timeout":
            limit = f"{agent.config.turn_timeout:g} s ([agent] turn_timeout)"
            return Failure("failed", f"the turn timed out after {limit}")
        case "idle":
            limit = f"{_idle_timeout(agent):g} s ([agent] idle_timeout)"
            return Failure("failed", f"the agent was silent for {limit}")
        case "flooded":
            return Failure("failed", f"the agent printed over {jobs.MAX_OUTPUT_BYTES >> 20} MiB")
        case "stopped" | "lost":
            return Failure("interrupted", "the turn was interrupted")
