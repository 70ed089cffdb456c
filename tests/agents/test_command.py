import json
import sys

import pytest
from msgspec.structs import replace

from prizm.agents.base import Request, Turn
from prizm.agents.registry import choose_agent
from prizm.agents.turns import run_turn
from prizm.errors import PrizmError
from prizm.lifecycle.replies import Brief, Failure, Reply, Usage
from prizm.project.config import AgentConfig


@pytest.fixture
def agent_that(tmp_path, env):
    """An agent that runs some Python, named as in `prizm.toml`, and a turn for it."""

    def make(code, **settings):
        (tmp_path / "agent.py").write_text(f"import json, sys, time\n{code}")
        config = AgentConfig(command=[sys.executable, "agent.py"], **settings)
        request = Request(
            step="implement",
            role="worker",
            session=None,
            model=None,
            task=Brief("T-1", "feature", "A title", "A description"),
            prompt="A prompt, é",
            schema={},
            input={},
        )
        turn = Turn(request=request, cwd=tmp_path / "home", folder=tmp_path / "turn", env=env)
        return choose_agent(config, tmp_path, tmp_path / "cache"), turn

    return make


def printing(value):
    return f"print({json.dumps(value)!r}, flush=True)\n"


def test_the_request_goes_in_and_the_last_line_is_the_reply(agent_that):
    agent, turn = agent_that(
        "print('progress'); print('{\"answer\": \"not yet\"}')\n"
        "usage = {'input_tokens': 5, 'output_tokens': None, 'cost_usd': 1}\n"
        "reply = dict(session='s', model='m', tools=[], answer=json.load(sys.stdin), usage=usage)\n"
        "print(json.dumps(reply | {'unknown': 1}), end='\\r\\n\\n')"
    )

    reply = run_turn(agent, turn)

    assert reply == Reply(
        session="s", model="m", tools=[], answer=reply.answer, usage=Usage(5, 0, 1.0)
    )
    assert (reply.answer["protocol"], reply.answer["prompt"]) == (1, "A prompt, é")


def test_a_finished_turn_is_not_run_again(agent_that):
    agent, turn = agent_that("print(json.dumps({'answer': time.time_ns()}))")

    assert run_turn(agent, turn) == run_turn(agent, turn)


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        ({"kind": "rate_limit", "retry_after": 9}, Failure("rate_limit", "rate_limit", 9)),
        ({"kind": "auth", "message": "log in"}, Failure("auth", "log in")),
        ({"kind": "session_lost"}, Failure("session_lost", "session_lost")),
        ({"kind": "interrupted", "message": "odd"}, Failure("failed", "odd")),
    ],
)
def test_a_reported_error_counts_whatever_the_exit_status(agent_that, error, failure):
    reply = run_turn(*agent_that(printing({"session": "s", "error": error}) + "sys.exit(1)"))

    assert (reply.error, reply.session) == (failure, "s")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("", "It printed: nothing"),
        ("print('rate limit, 429')", "It printed: rate limit, 429"),
        ("print('{\"answer\": ')", "not a valid reply"),
        ('sys.stdout.buffer.write(b\'{"session": "\\xff"}\')', "not a valid reply"),
        ("print('{\"answer\":' + '[' * 100_000)", "not a valid reply"),
        (printing([1]), "not a valid reply"),
        (printing({"tools": "none"}), "$.tools"),
        (printing({"usage": {"cost_usd": "much"}}), "cost_usd"),
        (printing({"answer": {}}) + "sys.exit('out of disk')", "status 1: out of disk"),
    ],
)
def test_anything_else_fails_with_its_cause(agent_that, code, cause):
    error = run_turn(*agent_that(code)).error

    assert error.kind == "failed" and cause in error.message


def test_a_hanging_agent_is_ended_and_the_limit_is_named(agent_that):
    error = run_turn(*agent_that("time.sleep(600)", turn_timeout=0.2)).error

    assert error == Failure("failed", "the turn timed out after 0.2 s ([agent] turn_timeout)")


def test_a_turn_that_is_stopped_before_the_program_exits_is_interrupted(agent_that):
    agent, turn = agent_that(printing({"answer": {"summary": "done"}}) + "time.sleep(600)")
    output = turn.folder / "stdout"

    reply = run_turn(agent, replace(turn, should_stop=lambda: b"done" in output.read_bytes()))

    assert reply.error.kind == "interrupted"


@pytest.mark.parametrize(
    ("answer", "opens"),
    [
        ({"tools": [], "resume": True}, True),
        ({"tools": ["read"], "resume": True}, False),
        ({"tools": [], "resume": "yes"}, False),
        ({"resume": True}, False),
        ("no tools", False),
    ],
)
def test_only_the_exact_capabilities_open_the_gate(agent_that, answer, opens):
    agent, turn = agent_that(printing({"answer": answer}))

    assert all(proof.holds for proof in agent.prove_reviewer(turn)) == opens


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(PrizmError, match="no-such-agent` was not found"):
        choose_agent(AgentConfig(command=["./no-such-agent"]), tmp_path, tmp_path)
