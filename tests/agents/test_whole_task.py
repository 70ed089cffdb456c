"""`prizm run` with each real CLI. Only the model is scripted."""

import re
from pathlib import Path

import pytest

from support.agent_clis import AGENT_CLIS
from support.agent_clis.base import Extras
from support.mock_model import ANSWER_TOOL, MockModel
from support.scripted_agent import PLAN, SPEC

AGREES = {"answer": {"result": "NO_CORRECTION_NEEDED", "corrections": [], "summary": "Fine."}}
CORRECTION = {"target": "hello.txt", "problem": "a typo", "evidence": "helo", "correction": "hello"}


def whole_task(cli):
    """The model's replies, with one correction of the code that the worker accepts."""

    def writes(name, text):
        def step(request):
            artifacts = Path(re.search(r"Write two files in (\S+),", request["raw"])[1])
            return cli.write_file(artifacts.parents[2] / name.format(artifacts), text)

        return {"then": step}

    accepted = {"decision": "accepted", "evidence": "it is a typo", "modification": "spelt it"}
    return [
        writes("{}/spec.md", SPEC),
        writes("{}/plan.md", PLAN),
        {"answer": {"summary": "Planned."}},
        {"answer": {"findings": []}},
        AGREES,
        writes("hello.txt", "helo\n"),
        {"answer": {"summary": "Greets.", "commit_subject": "feat: greet"}},
        {"answer": {"findings": []}},
        {"answer": {"result": "CORRECTION_NEEDED", "corrections": [CORRECTION], "summary": "One."}},
        cli.run_command("echo hello > hello.txt"),
        {"answer": {"decisions": [accepted], "verification": "read it"}},
        AGREES,
        {"answer": {"summary": "Nothing to keep."}},
    ]


@pytest.mark.parametrize("cli_name", sorted(AGENT_CLIS))
def test_a_requirement_lands_with_one_accepted_correction(project, cli_name):
    cli = AGENT_CLIS[cli_name]
    project.configure(
        agent={"name": cli_name, "command": None, "model": cli.model},
        checks={"test": "test ! -e hello.txt || grep -q hello hello.txt"},
    )
    with MockModel(whole_task(cli)) as mock:
        project.env = cli.environment(project.env, mock.url)
        cli.add_extras(Path(project.env["HOME"]), Extras(project.tmp / "traces"))

        status = project.run(requirement="Write a greeting")

    assert (status["turns"], status["independently_checked"]) == (9, True)
    assert project.files() == ["app.txt", "hello.txt", "prizm.toml"]
    assert project.read("hello.txt") == "hello\n"
    assert project.git("log", "-1", "--format=%s") == "feat: greet"
    assert "- Decision: accepted" in project.artifact("review-report.md")
    reviewer = [it for it in mock.model_requests if "You are the independent reviewer" in it["raw"]]
    assert len(reviewer) == 3 and "Response 2 of 5" in reviewer[-1]["raw"]
    for request in reviewer:
        assert set(request["tools"]) <= {ANSWER_TOOL}
        assert Extras.WORD not in request["raw"]
