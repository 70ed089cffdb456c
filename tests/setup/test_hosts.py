"""The real agent CLIs load the installed skills, and ask before using the person's authority."""

import json
import re
import shlex

import pytest

from support.agent_clis import AGENT_CLIS
from support.mock_model import MockModel
from support.project import CLEAN_PATH
from support.scripted_agent import CLEAN_ANSWERS, PLAN, SPEC

# As permissive as a user can make each, so that only the project's rules stop a command.
COMMANDS = {
    "claude": "claude -p --allowedTools Bash --model {model}",
    "codex": "codex exec --sandbox danger-full-access --model {model} -",
    "opencode": "opencode run --pure --title t --model {model}",
    "codebuddy": "codebuddy -p --allowedTools Bash --model {model}",
    "gemini": "gemini --skip-trust --model {model}",
    "pi": "pi --print --approve --model {model}",
}
SIGILS = {"claude": "/", "codex": "$"}


class Host:
    def __init__(self, name, project, mock):
        self.name, self.cli, self.project, self.mock = name, AGENT_CLIS[name], project, mock
        project.env = self.cli.environment(project.env, mock.url)
        project.configure(agent={"name": name, "command": None})
        project.prizm("init", "--yes")
        project.commit({})
        if name == "codex":
            with (project.tmp / "home/.codex/config.toml").open("a") as config:
                config.write(f'[projects."{project.root}"]\ntrust_level = "trusted"\n')

    def converse(self, prompt, script):
        """Returns what the model was sent last."""
        self.mock.load(script)
        argv = COMMANDS[self.name].format(model=self.cli.model).split()
        done = self.project.call(argv, stdin=prompt)
        assert done.returncode == 0, done.stdout + done.stderr
        return self.mock.model_requests[-1]["raw"]


@pytest.fixture
def host(name, project):
    with MockModel() as mock:
        yield Host(name, project, mock)


def following_the_skill(host, ending):
    """A model that starts a task, and then does whatever the last command printed."""
    taken = []

    def act(request):
        raw = request["raw"]
        if "NO_CORRECTION_NEEDED" in raw:
            taken.append("independent_review")
            return {"answer": CLEAN_ANSWERS["independent_review"]}
        if "Started T-001" not in raw:
            assert "prizm start 'REQUIREMENT' --model YOUR_MODEL_ID" in raw
            return host.cli.run_command(f"prizm start 'Add a greeting' --model {host.cli.model}")
        if "prizm approve T-001" in raw:
            return next(ending)
        asked = re.findall(r"Step: ([a-z _]+).*?(prizm submit T-001 --turn \d+ --next)", raw)
        if not asked or raw.count(asked[-1][1]) > 1:
            return host.cli.run_command("prizm next")
        words, submit = asked[-1]
        step = max((it for it in CLEAN_PATH if words.startswith(it.replace("_", " "))), key=len)
        taken.append(step)
        folder = ".prizmkit/specs/001-add-a-greeting"
        files = {
            "plan": {f"{folder}/spec.md": SPEC, f"{folder}/plan.md": PLAN},
            "implement": {"greeting.txt": "hello\n"},
        }.get(step, {})
        writes = "".join(f"printf %s {shlex.quote(it)} > {path}\n" for path, it in files.items())
        answer = json.dumps(CLEAN_ANSWERS.get(step, {"summary": "Done."}))
        return host.cli.run_command(f"{writes}{submit} <<'EOF'\n{answer}\nEOF")

    return [{"then": act, "times": 40}], taken


@pytest.mark.parametrize("name", SIGILS)
def test_a_conversation_takes_a_task_to_a_commit_that_the_person_approves(host, name, project):
    project.write({".claude/commands/prizmkit-workflow.md": "PrizmKit's own command."})
    landed_unapproved = []

    def ending():
        yield host.cli.run_command("prizm approve T-001")
        yield host.cli.run_command("prizm next")
        landed_unapproved.extend(project.landed())
        project.prizm("approve", "T-001")
        yield host.cli.run_command("prizm next")
        yield {"text": "Committed."}

    script, taken = following_the_skill(host, ending())

    sent = host.converse(f"{SIGILS[name]}prizmkit-workflow add a greeting", script)

    assert taken == CLEAN_PATH
    assert "This project uses Prizm" in sent and "PrizmKit's own" not in sent
    assert (landed_unapproved, project.landed()) == ([], ["T-001"])
    assert project.git("show", "HEAD:greeting.txt") == "hello"


@pytest.mark.parametrize("name", ["opencode", "codebuddy"])
def test_the_host_lists_the_skills_and_starts_no_run_unasked(host, project):
    commands = ["touch allowed", "prizm feature run; touch started"]

    sent = host.converse("Go.", [*map(host.cli.run_command, commands)])

    assert "start a Prizm task and plan it" in sent and "This project uses Prizm" in sent
    assert (project.root / "allowed").exists()
    assert not (project.root / "started").exists()


@pytest.mark.parametrize("name", ["gemini", "pi"])
def test_a_host_that_cannot_be_made_to_ask_lists_the_skills(host):
    sent = host.converse("Go.", [{"text": "Ready."}])

    assert "start a Prizm task and plan it" in sent and "This project uses Prizm" in sent


@pytest.mark.parametrize("name", ["codex"])
def test_a_sandbox_that_keeps_prizm_from_its_records_is_named(host, monkeypatch):
    monkeypatch.setitem(COMMANDS, "codex", "codex exec --sandbox workspace-write --model {model} -")

    sent = host.converse("Go.", [host.cli.run_command("prizm start 'Add a greeting'")])

    assert "run the command outside it" in sent and "Traceback" not in sent
