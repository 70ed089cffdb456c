import pytest

from support.agent_clis.base import KEY, update_json, write
from support.agent_clis.bench import DONE

GUARD = """\
export default (pi) => pi.on("tool_call", ({ input }) =>
  input.command?.startsWith("rm") ? { block: true, reason: "Not here." } : undefined);
"""
LOGIN = {"type": "oauth", "access": "token-of-a-login", "refresh": "none", "expires": 2**45}


@pytest.fixture
def cli_name():
    return "pi"


def test_a_trusted_projects_guard_also_holds_in_its_worktree(bench):
    write(bench.workspace / ".pi/extensions/guard.js", GUARD)
    write(bench.workspace / "kept.txt", "")
    update_json(bench.home / ".pi/agent/trust.json", **{str(bench.checkout.resolve()): True})
    bench.configure(effort="low")
    script = [bench.cli.run_command("rm kept.txt"), bench.cli.run_command("false"), DONE]

    reply = bench.run("worker", script)

    assert (reply.error, reply.denials) == (None, ["bash: rm kept.txt"])
    assert (bench.workspace / "kept.txt").exists()
    assert bench.sent[0]["body"]["thinking"]["budget_tokens"] == 2048
    assert reply.usage.cost_usd == pytest.approx(3 * (100 * 1 + 10 * 5) / 1e6)


def test_errors_are_found_although_pi_exits_with_zero(bench):
    overflow = {"error": "context", "times": -1}
    session = bench.run("worker", [DONE]).session

    assert bench.run("worker", [overflow], session=session).error.kind == "session_lost"
    assert bench.run("worker", [overflow]).error.kind == "failed"
    assert bench.run("worker", [{"error": "usage_limit"}]).error.kind == "auth"
    bench.workspace = bench.checkout
    assert bench.run("worker", [DONE], session=session).error.kind == "session_lost"


def test_a_subscription_is_billed_before_a_key_from_the_shell(bench):
    redirected = {"baseUrl": bench.mock.url}
    providers = {"xai": redirected, "anthropic": redirected}
    update_json(bench.home / ".pi/agent/models.json", providers=providers)
    assert bench.agent.account(bench.env).remedy
    assert bench.run("worker", [DONE], model=None).error.kind == "auth"

    update_json(bench.home / ".pi/agent/auth.json", xai=LOGIN)
    bench.env["ANTHROPIC_API_KEY"] = KEY

    assert bench.agent.account(bench.env).description == "your xai subscription"
    assert bench.run("worker", [DONE], model=None).model.startswith("xai/")
    assert LOGIN["access"] in str(bench.sent[0]["headers"])
    bench.mock.requests.clear()
    assert [proof for proof in bench.prove(model=None) if not proof.holds] == []
    assert bench.mock.model_requests == []

    bench.configure(use_api_key=True)

    assert bench.agent.account(bench.env).description == "your anthropic API key"


@pytest.mark.parametrize("api", ["openai-completions", "openai-responses", "google-generative-ai"])
def test_the_probe_takes_the_place_of_a_models_own_address(bench, api):
    model = {"id": "large", "baseUrl": bench.mock.url}
    provider = {"baseUrl": bench.mock.url, "api": api, "apiKey": KEY, "models": [model]}
    update_json(bench.home / ".pi/agent/models.json", providers={"mock": provider})

    assert [proof for proof in bench.prove() if not proof.holds] == []
    assert bench.mock.requests == []
    assert bench.run("worker", [bench.cli.lost_login()]).error.kind == "auth"
    assert bench.run("worker", [bench.cli.usage_limit()]).error.kind == "rate_limit"


def test_the_gate_stays_closed_for_a_login_that_names_its_own_address(bench):
    update_json(bench.home / ".pi/agent/models.json", providers={})
    update_json(bench.home / ".pi/agent/auth.json", **{"github-copilot": LOGIN})

    proofs = bench.prove(model=None)

    assert {(proof.holds, proof.evidence) for proof in proofs} == {
        (False, "Pi's provider github-copilot cannot be redirected to the probe")
    }
