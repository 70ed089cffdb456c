import pytest

from support.agent_clis.base import KEY, update_json, write
from support.agent_clis.bench import DONE

LOCAL_CONFIG = """\
{
  // Not committed, so the worktree lacks it.
  "permission": {"bash": {"rm *": "deny",}},
  "provider": {"mock": {"models": {"local": {
    "cost": {"input": 1, "output": 5},
    "variants": {"high": {"thinking": {"type": "enabled", "budgetTokens": 4321}}},
  }}}},
}
"""


@pytest.fixture
def cli_name():
    return "opencode"


def test_a_worker_goes_on_after_denials_and_its_subagents_are_counted(bench):
    cli = bench.cli
    write(bench.checkout / "opencode.jsonc", LOCAL_CONFIG)
    write(bench.workspace / "kept.txt", "")
    bench.configure(effort="high")
    outside = bench.checkout / "outside.txt"
    script = [
        cli.run_command("rm kept.txt"),
        cli.write_file(outside, "x"),
        cli.start_agent("Look around."),
        {"text": "Nothing to see."},
        DONE,
    ]

    reply = bench.run("worker", script, model="mock/local")

    assert (reply.error, reply.answer, reply.model) == (None, DONE["answer"], "mock/local")
    assert reply.denials == ["bash: rm kept.txt", f"write: {outside}"]
    assert (bench.workspace / "kept.txt").exists() and not outside.exists()
    assert bench.sent[0]["body"]["thinking"]["budget_tokens"] == 4321
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (500, 50)
    assert reply.usage.cost_usd == pytest.approx(5 * (100 * 1 + 10 * 5) / 1e6)

    overflow = {"error": "context", "times": -1}
    lost = bench.run("worker", [overflow], session=reply.session, model=reply.model)

    assert lost.error.kind == "session_lost"


def test_the_probe_redirects_whichever_model_opencode_picks(bench):
    assert [proof for proof in bench.prove(model=None) if not proof.holds] == []
    assert bench.mock.requests == []


def test_a_subscription_hides_the_shells_key_and_keeps_the_gate_closed(bench):
    login = {"type": "oauth", "access": "token", "refresh": "none", "expires": 2**45}
    update_json(bench.home / ".local/share/opencode/auth.json", mock=login)
    bench.env["MOCK_API_KEY"] = KEY
    bench.configure(model=bench.cli.model)

    assert bench.agent.account(bench.env).description == "your mock subscription"
    assert "MOCK_API_KEY" not in bench.agent.launch(bench.turn("worker")).env
    assert all(not proof.holds and "cannot be probed" in proof.evidence for proof in bench.prove())
    assert bench.mock.requests == []
