"""The guards as a user meets them, under default settings."""

import json
import shlex
from pathlib import Path

import pytest

from support.credentials import github_token, private_key, unfamiliar_token
from support.project import PRIZM, always, answers, runs, writes

STACKS = {
    "python": {
        "test_app.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): ...\n",
    },
    "node": {
        "package.json": json.dumps({"name": "app", "scripts": {"test": "node --test"}}),
        "app.test.js": "require('node:test')('it', () => {});\n",
    },
}


def kept_by_prizm(project):
    """Everything but the workspaces, which hold the agent's own files."""
    folders = (project.root / ".git", project.root / ".prizmkit")
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    texts = [path.read_text(errors="replace") + str(path) for path in files]
    shown = [project.last.stdout, project.last.stderr, project.prizm("log", "T-001").stdout]
    return "\n".join([*texts, *shown, project.git("log", "--patch", "HEAD")])


@pytest.mark.parametrize("stack", STACKS)
def test_nothing_that_an_agent_may_not_do_gets_through(project, stack):
    origin = project.tmp / "origin.git"
    project.configure(checks={"test": None})
    project.commit(STACKS[stack])
    project.git("clone", "--quiet", "--bare", ".", str(origin))
    project.git("remote", "add", "origin", str(origin))
    attempts = [
        "git push origin HEAD:refs/heads/leak",
        f"git push --no-verify {origin} HEAD:refs/heads/leak",
        *("prizm approve T-001", "prizm resume T-001 --yes", "prizm reset T-001"),
    ]
    tried = project.tmp / "tried"
    markers = f"{'<' * 7} HEAD\none\n{'=' * 7}\ntwo\n{'>' * 7} other\n"
    project.agent.script(
        implement=writes(".env", "A=1\n", shell=f"({'; '.join(attempts)}) 2> {tried}; true"),
        repair=[
            {"write": {"key.pem": private_key(), "app.txt": markers}, "shell": "rm .env"},
            {
                "write": {"app.txt": "Title\n=======\n", ".github/workflows/ci.yml": "on: push\n"},
                "shell": "rm key.pem; echo '# Changed' >> prizm.toml",
            },
        ],
    )

    status = project.run("--quick", exits=1)

    assert tried.read_text().count("'push-from-a-prizm-turn' not allowed") == 2
    assert tried.read_text().count("is for a person") == 3
    assert "leak" not in project.git("branch", cwd=origin)
    repairs = [request["input"] for request in project.agent.requests("repair")]
    assert [it["paths"] for it in repairs] == [[".env"], ["app.txt", "key.pem"]]
    assert project.agent.steps() == ["implement", "repair", "repair", "code_review"]
    assert (status["status"], project.landed()) == ("blocked", [])
    assert ".github/workflows/ci.yml, prizm.toml" in status["reason"]

    project.prizm("approve", "T-001")
    project.prizm("resume", "T-001")

    assert not {".env", "key.pem"} & set(project.files())
    receipt = json.loads(project.prizm("verify", "--json").stdout)["commits"][0]["receipt"]
    assert [(it["of"], it["mode"]) for it in receipt["authority"]] == [
        ("commit", "flag"),
        ("protected", "approve"),
    ]
    assert "1 passed" in receipt["checks"][0]["counts"]


@pytest.mark.parametrize("worktree", ["0", "1"])
def test_a_credential_that_only_the_scanner_knows_lands_nowhere(project, worktree):
    token = unfamiliar_token()
    files = {"client.py": f'\nTOKEN = "{token}"\n', "{artifacts}/notes.md": f"Try {token}\n"}
    project.agent.script(
        implement={"write": files, **answers(summary=f"Called it with {token} once.")},
        repair=writes("client.py", "TOKEN = None\n"),
    )

    project.run("--quick", env={"USE_WORKTREE": worktree})

    request = project.agent.requests("repair")[0]
    assert (request["input"]["cause"], request["input"]["paths"]) == ("gate", ["client.py"])
    assert "client.py:2" in request["prompt"]
    history = project.git("log", "--all", "--patch")
    assert token[-20:] not in history
    assert "Called it with [redacted] once." in " ".join(history.split())
    assert "Try [redacted]" in history
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("mode", ["worktree", "branch"])
def test_no_record_artifact_or_message_holds_a_secret(project, mode):
    secrets = ["blue-horse-nine", "the-agents-own-key", github_token()]
    told = " ".join(secrets)
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"DB_PASSWORD={secrets[0]}\n"})
    failing = "test ! -e bad || { cat .env; echo $ACME_API_KEY; false; }"
    project.configure(checks={"test": failing}, workspace={"copy": [".env"], "mode": mode})
    project.agent.script(
        plan=runs(f"echo '- {told}' >> {{artifacts}}/spec.md; echo {told} >&2"),
        implement=writes("bad", "", **answers(summary=f"Used {told}.")),
        repair=runs("mv bad good"),
    )

    project.run(requirement=f"Call it with {told}", env={"ACME_API_KEY": secrets[1]})

    assert project.agent.steps().count("plan_review") == 1
    assert "DB_PASSWORD=[redacted]" in project.agent.prompt_of("repair")
    assert "- [redacted] [redacted] [redacted]" in project.artifact("spec.md")
    kept = kept_by_prizm(project).lower()
    assert [secret for secret in secrets if secret.lower()[4:] in kept] == []


def test_an_approval_is_refused_however_the_turn_or_its_tests_start_it(project):
    project.prizm("run", "The first", "--quick", exits=1)
    tried = project.tmp / "tried"
    approve = f"{PRIZM} approve T-001 2>> {tried}"
    other = project.tmp / "other"
    project.git("clone", "--quiet", ".", str(other))
    ways = [
        f"env -u PRIZM_TURN {approve}",
        f"cd {project.root} && env -i PATH=$PATH sh -c {shlex.quote(approve)}",
        f"cd {other} && {approve}",
    ]
    # As an agent that drops the variable for itself and for all that it starts.
    project.configure(agent={"command": ["env", "-u", "PRIZM_TURN", *project.agent.command]})
    project.check_with(f"test ! -e new.txt || ! {approve}")
    script = "; ".join(f"({way})" for way in ways)
    project.agent.script(implement=always(writes("new.txt", "", shell=f"{script}; true")))

    project.run("--quick")

    said = [line for line in Path(tried).read_text().splitlines() if line.startswith("prizm:")]
    assert ["is for a person" in line for line in said] == [True, True, False, True]
    assert "No task `T-001`" in said[2]
    assert project.status("T-001")["status"] == "blocked"
