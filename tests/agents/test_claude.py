import json
import time

import pytest

from support.agent_clis.base import KEY, update_json, write
from support.agent_clis.bench import DONE

SUBSCRIPTION = {
    "accessToken": "token-of-the-subscription",
    "refreshToken": "unused",
    "expiresAt": 4e12,
    "scopes": ["user:inference"],
    "subscriptionType": "max",
}


@pytest.fixture
def cli_name():
    return "claude"


def subscribe(bench):
    update_json(bench.home / ".claude/.credentials.json", claudeAiOauth=SUBSCRIPTION)
    update_json(bench.home / ".claude/settings.json", env={"ANTHROPIC_BASE_URL": bench.mock.url})


def test_the_checkouts_uncommitted_deny_rules_hold_and_denials_are_reported(bench):
    write(bench.workspace / "secret.txt", "KEPT-FROM-THE-MODEL")
    for name, rule in (("settings", "Read(/secret.txt)"), ("settings.local", "Bash(touch *)")):
        update_json(bench.checkout / f".claude/{name}.json", permissions={"deny": [rule]})
    script = [
        bench.cli.run_command("touch denied"),
        {"tool": "Read", "input": {"file_path": str(bench.workspace / "secret.txt")}},
        bench.cli.write_file(bench.checkout / "outside.txt", "x"),
        DONE,
    ]

    reply = bench.run("worker", script)

    assert [denial.split(":")[0] for denial in reply.denials] == ["Bash", "Read", "Write"]
    assert reply.denials[0] == "Bash: touch denied"
    assert "KEPT-FROM-THE-MODEL" not in bench.sent_text
    assert not (bench.workspace / "denied").exists()
    assert not (bench.checkout / "outside.txt").exists()


def test_a_key_from_the_shell_is_used_beside_a_subscription_only_by_choice(bench):
    subscribe(bench)
    bench.env["ANTHROPIC_API_KEY"] = KEY

    for role in ("worker", "reviewer"):
        bench.run(role, [DONE])
        assert SUBSCRIPTION["accessToken"] in bench.sent[0]["headers"]["authorization"]
        assert KEY not in str(bench.sent[0]["headers"])
    assert "max login" in bench.agent.account(bench.env).description

    bench.configure(use_api_key=True)
    bench.run("worker", [DONE])

    assert bench.sent[0]["headers"]["x-api-key"] == KEY
    assert "ANTHROPIC_API_KEY, billed by use" in bench.agent.account(bench.env).description


def test_a_projects_key_helper_reaches_the_reviewer_and_no_login_has_a_remedy(bench):
    update_json(bench.home / ".claude/settings.json", env={"ANTHROPIC_BASE_URL": bench.mock.url})
    assert "claude auth login" in bench.agent.account(bench.env).remedy

    write(bench.checkout / "key.txt", "key-from-the-helper")
    update_json(bench.checkout / ".claude/settings.local.json", apiKeyHelper="cat key.txt")

    assert bench.agent.account(bench.env).remedy is None
    assert bench.run("reviewer", [DONE]).tools == []
    assert "key-from-the-helper" in str(bench.sent[0]["headers"])


def test_a_plans_limit_says_when_it_resets(bench):
    subscribe(bench)
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-reset": int(time.time()) + 7200,
    }

    error = bench.run("worker", [{"error": "rate_limit", "times": -1, "headers": headers}]).error

    assert (error.kind, error.retry_after) == ("rate_limit", pytest.approx(7200, abs=200))


def test_no_credit_overload_and_overflow_are_told_apart(bench):
    def kind_after(error, session):
        return bench.run("worker", [{"error": error, "times": -1}], session=session).error.kind

    session = bench.run("worker", [DONE]).session

    assert kind_after("usage_limit", session) == "auth"
    assert kind_after("overloaded", session) == "failed"
    assert kind_after("context", session) == "session_lost"
    assert kind_after("context", None) == "failed"


def test_an_alias_and_the_effort_are_honoured_and_a_huge_prompt_arrives_whole(bench):
    bench.configure(effort="high", model="opus")
    bench.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "the-outer-one"}
    prompt, summary = "a long prompt " * 150_000, "a long answer " * 150_000

    reply = bench.run("worker", [{"answer": {"summary": summary}}], prompt, model="opus")

    body = bench.sent[0]["body"]
    assert reply.model.startswith(body["model"]) and "opus-" in reply.model
    assert body["output_config"]["effort"] == "high"
    assert prompt.strip() in json.dumps(body) and "the-outer-one" not in bench.sent_text
    assert reply.answer == {"summary": summary}
    assert reply.usage.cost_usd > 0
    for model in (reply.model, "opus", None):
        assert all(proof.holds for proof in bench.prove(model=model))
