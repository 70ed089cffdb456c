import pytest

from prizm.agents.codebuddy import LOGIN_FILE, LOGIN_FOLDERS
from support.agent_clis.base import KEY, update_json, write
from support.agent_clis.bench import DONE

TOKEN = "token-of-a-login"


@pytest.fixture
def cli_name():
    return "codebuddy"


def test_a_worker_obeys_local_rules_and_edits_only_its_workspace(bench):
    cli = bench.cli
    local = bench.checkout / ".codebuddy/settings.local.json"
    update_json(local, permissions={"deny": ["Bash(rm:*)"]})
    bench.workspace = bench.folder / "née (a, b) [1]"
    write(bench.workspace / "kept.txt", "")
    bench.configure(effort="high")
    outside = bench.checkout / "outside.txt"
    script = [
        cli.run_command("rm kept.txt"),
        cli.write_file(outside, "x"),
        cli.write_file(bench.workspace / "inside.txt", "x"),
        DONE,
    ]

    reply = bench.run("worker", script)

    assert (reply.error, reply.denials) == (None, ["Bash: rm kept.txt", f"Write: {outside}"])
    assert sorted(path.name for path in bench.workspace.iterdir()) == ["inside.txt", "kept.txt"]
    assert not outside.exists()
    assert bench.sent[0]["body"]["reasoning_effort"] == "high"

    overflow = {"error": "context", "times": -1}

    assert bench.run("worker", [overflow], session=reply.session).error.kind == "session_lost"


def test_a_model_with_its_own_address_reviews_but_is_not_probed(bench):
    url = f"{bench.mock.url}/own/chat/completions"
    model = {"id": "own", "url": url, "apiKey": "own-key", "supportsToolCall": True}
    update_json(bench.checkout / ".codebuddy/models.json", models=[model])

    assert [proof for proof in bench.prove(model="own") if not proof.holds] == []
    assert bench.mock.requests == []

    reply = bench.run("reviewer", [bench.cli.run_command("ls"), DONE], model="own")

    assert (reply.model, reply.tools) == ("own", ["Bash"])
    assert {request["path"] for request in bench.sent} == {"/own/chat/completions"}


def test_the_login_is_billed_unless_the_key_is_chosen(bench):
    auth = {"accessToken": TOKEN, "refreshToken": "none", "expiresAt": 2**45, "domain": "127.0.0.1"}
    for folder in LOGIN_FOLDERS:
        update_json(bench.home / folder / LOGIN_FILE, auth=auth, account={"uid": "1"})
    # With a login it also asks its service about the account.
    update_json(bench.home / ".codebuddy/settings.json", endpoint=bench.mock.url)
    bench.env |= {"HTTPS_PROXY": bench.mock.url, "NO_PROXY": "127.0.0.1"}

    assert bench.agent.account(bench.env).description == "your CodeBuddy login"
    assert [proof for proof in bench.prove() if not proof.holds] == []
    assert bench.mock.model_requests == []
    assert bench.run("reviewer", [DONE]).tools == []
    assert TOKEN in str(bench.sent[0]["headers"]) and KEY not in str(bench.sent[0]["headers"])

    bench.configure(use_api_key=True)
    bench.run("worker", [DONE])

    assert bench.agent.account(bench.env).description == "your CodeBuddy API key"
    assert KEY in str(bench.sent[0]["headers"])
