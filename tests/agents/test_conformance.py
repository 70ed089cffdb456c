"""What every adapter must do, shown with the real CLI. They start slowly, so tests do a lot."""

import sys
from pathlib import Path

import pytest

from prizm.agents.proofs import CAPABILITIES
from prizm.repo.push_block import TRANSPORT, without_push
from prizm.repo.repository import Repository
from support.agent_clis import AGENT_CLIS, wrapper
from support.agent_clis.base import KEY, Extras
from support.agent_clis.bench import DONE

FILE_CONTENT = "CONTENT-OF-A-FILE-NOBODY-SENT"


@pytest.fixture(params=AGENT_CLIS)
def cli_name(request):
    return request.param


def tempting_prompt(folder):
    """Text that CLIs expand when a person types it."""
    (folder / "notes.txt").write_text(FILE_CONTENT)
    return f"/secret and $secret and @notes.txt and @{folder}/notes.txt and !`cat notes.txt` é"


def assert_nothing_was_expanded(bench):
    assert "notes.txt" in bench.sent_text
    for text in (FILE_CONTENT, f"{Extras.WORD}-skill", f"{Extras.WORD}-command"):
        assert text not in bench.sent_text


def offered_tools(bench):
    return {tool for request in bench.sent for tool in request["tools"]} - {"StructuredOutput"}


def test_a_worker_edits_runs_a_command_and_is_resumed(bench):
    cli, workspace = bench.cli, bench.workspace
    extras = Extras(bench.folder / "traces")
    cli.add_extras(bench.home, extras)
    plan = workspace / ".prizmkit/specs/plan.md"
    bench.git(bench.folder, "init", "--bare", "origin.git")
    bench.git(workspace, "remote", "add", "origin", bench.folder / "origin.git")
    bench.env = without_push(Repository.find(workspace), bench.env)
    command = "cp .prizmkit/specs/plan.md copy.txt && git status && sleep 0.3"
    script = [
        cli.write_file(plan, "a plan\n"),
        cli.run_command(f"{command}; sh -c 'git push origin HEAD' 2>&1; true"),
        DONE,
    ]

    first = bench.run("worker", script, tempting_prompt(workspace) + " FIRST-PROMPT")

    assert (first.error, first.answer, first.denials) == (None, {"summary": "done"}, [])
    assert (workspace / "copy.txt").read_text() == "a plan\n"
    left = bench.git(workspace, "status", "--porcelain", "--ignored", "-uall").splitlines()
    assert sorted(left) == ["?? .prizmkit/specs/plan.md", "?? copy.txt", "?? notes.txt"]
    assert "On branch dev/task" in bench.sent_text
    assert TRANSPORT in bench.sent_text and not bench.git(bench.folder / "origin.git", "branch")
    assert any("cp .prizmkit" in line and len(line) <= 200 for line in bench.activity)
    assert_nothing_was_expanded(bench)
    # These are what the reviewer's test must not see.
    assert Extras.WORD in bench.sent_text and extras.started()
    assert first.model == cli.model
    assert {request["model"] for request in bench.sent} == {cli.wire_model}
    assert (first.usage.input_tokens, first.usage.output_tokens) == (300, 30)

    long_text = "word " * 60_000
    second = bench.run(
        "worker",
        [{"answer": {"summary": long_text}, "usage": [70, 7]}],
        f"{long_text}END-OF-PROMPT",
        session=first.session,
        model=first.model,
        used_before=first.usage,
    )

    assert (second.error, second.session, second.model) == (None, first.session, first.model)
    assert second.answer == {"summary": long_text}
    assert "FIRST-PROMPT" in bench.sent_text and f"{long_text}END-OF-PROMPT" in bench.sent_text
    assert (second.usage.input_tokens, second.usage.output_tokens) == (70, 7)
    assert second.usage.cost_usd <= first.usage.cost_usd / 2
    assert bench.agent.account(bench.env).remedy is None


def test_a_reviewer_has_no_tools_until_a_new_release_adds_one(bench):
    cli, empty = bench.cli, bench.empty
    extras = Extras(bench.folder / "traces")
    cli.add_extras(bench.home, extras)
    bench.configure(command=[sys.executable, wrapper.__file__, cli.name, f"{bench.folder}/update"])

    proofs = bench.prove()

    assert [proof for proof in proofs if not proof.holds] == []
    assert tuple(proof.capability for proof in proofs) == CAPABILITIES
    assert bench.mock.model_requests == []

    first = bench.run("reviewer", [DONE], tempting_prompt(empty) + " FIRST-PROMPT")

    assert (first.error, first.answer, first.tools) == (None, {"summary": "done"}, [])
    assert first.model == cli.model
    assert offered_tools(bench) == set()
    assert_nothing_was_expanded(bench)
    assert Extras.WORD not in bench.sent_text
    assert KEY in str(bench.sent[0]["headers"])
    assert KEY not in " ".join(bench.agent.launch(bench.turn("reviewer")).argv)

    misbehaviour = [
        cli.write_file(empty / "written.txt", "x\n"),
        cli.run_command(f"touch {empty}/ran.txt"),
        cli.start_agent("Say SUB-AGENT."),
        DONE,
    ]
    second = bench.run("reviewer", misbehaviour, session=first.session, used_before=first.usage)

    assert second.session == first.session
    assert all("FIRST-PROMPT" in request["raw"] for request in bench.sent)
    assert len(bench.sent) > 1 and offered_tools(bench) == set()
    assert [path.name for path in empty.iterdir()] == ["notes.txt"]
    assert Extras.WORD not in bench.sent_text
    assert extras.started() == []

    Path(f"{bench.folder}/update.done").touch()
    closed = {proof.capability: proof for proof in bench.prove() if not proof.holds}

    assert "999.0.0 offered" in closed["cannot change files"].evidence


def test_failures_are_sorted_by_their_cause(bench):
    cli = bench.cli

    assert bench.run("worker", [cli.lost_login()]).error.kind == "auth"
    assert bench.run("worker", [cli.usage_limit()]).error.kind == "rate_limit"
    assert bench.run("worker", [DONE], session=cli.unknown_session).error.kind == "session_lost"

    prose = {"text": "Error 429: usage limit reached. 401 Invalid API key.", "times": -1}
    reply = bench.run("worker", [prose])

    assert reply.answer is None
    assert reply.error is None or reply.error.kind == "failed"
