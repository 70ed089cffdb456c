import json

import pytest

from support.agent_clis.base import KEY, update_json, write
from support.agent_clis.bench import DONE

DENY_RM = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = "rm"
decision = "deny"
priority = 0
"""


@pytest.fixture
def cli_name():
    return "gemini"


def test_the_users_rules_hold_and_the_routed_model_is_reported(bench):
    cli = bench.cli
    write(bench.home / ".gemini/policies/own.toml", DENY_RM)
    write(bench.workspace / "kept.txt", "")
    route = {"complexity_reasoning": "Hard.", "complexity_score": 99}
    script = [
        {"answer": route, "match": "complexity_score"},
        cli.run_command("rm kept.txt"),
        cli.write_file(bench.checkout / "outside.txt", "x"),
        DONE,
    ]

    reply = bench.run("worker", script, model=None)

    assert reply.error is None
    assert [denial.partition(":")[0] for denial in reply.denials] == [
        "run_shell_command",
        "write_file",
    ]
    assert (bench.workspace / "kept.txt").exists()
    assert not (bench.checkout / "outside.txt").exists()
    assert reply.model == bench.sent[-1]["model"] != bench.sent[0]["model"]
    assert [proof for proof in bench.prove(model=reply.model) if not proof.holds] == []

    # Gemini CLI calls this a success, and cuts its input at 8 MiB.
    huge = bench.run("worker", [DONE], "many words " * 900_000, session=reply.session)

    assert (huge.error.kind, bench.sent) == ("session_lost", [])
    assert "context window" in huge.error.message


def test_a_google_login_is_used_until_the_key_is_chosen(bench):
    settings = bench.home / ".gemini/settings.json"
    update_json(settings, security={})
    # It holds no token, which is how a lost login looks.
    write(bench.home / ".gemini/oauth_creds.json", "{}")
    bench.env["GEMINI_API_KEY"] = KEY

    assert bench.agent.account(bench.env).description == "your Google login"
    lost = bench.run("worker", [DONE]).error
    assert (lost.kind, bench.sent) == ("auth", []) and "non-interactive" in lost.message
    assert all(not proof.holds and "cannot be probed" in proof.evidence for proof in bench.prove())

    bench.configure(use_api_key=True)

    assert bench.agent.account(bench.env).description == "your Gemini API key"

    # Gemini CLI saves its settings anew when it finds an outdated key such as this one.
    chosen = {"auth": {"selectedType": "oauth-personal"}}
    update_json(settings, security=chosen, general={"disableAutoUpdate": True})

    assert bench.agent.account(bench.env).description == "your Google login"
    assert (bench.run("worker", [DONE]).error.kind, bench.sent) == ("auth", [])
    assert json.loads(settings.read_text())["security"] == chosen
