"""The whole way, from an empty folder to a service that answers."""

import json

from support.project import answers
from support.sample_service import deploy_section, greeting_at, service_files


def feature(name, title, *dependencies):
    return {
        "id": name,
        "title": title,
        "description": title,
        "acceptance_criteria": ["It answers."],
        "complexity": "low",
        "dependencies": dependencies,
    }


def test_init_plan_run_deploy_and_roll_back(project, port):
    project.root = project.tmp / "empty"
    project.root.mkdir()
    plan = answers(
        language="Python",
        brief=["Greet visitors"],
        rules=["NEVER: add a dependency"],
        tasks=[feature("N1", "Serve a greeting"), feature("N2", "Greet warmly", "N1")],
    )
    project.agent.script(
        {
            "F-001:implement": {"write": service_files("hi")},
            "F-002:implement": {"write": service_files("hello")},
            "T-001:implement": {"write": service_files("broken", healthy=False)},
        },
        backlog=plan,
    )

    project.prizm("init", "--yes")
    assert project.git("status", "--porcelain") == ""
    agent = f"[agent]\ncommand = {json.dumps(project.agent.command)}\n"
    config = project.read("prizm.toml").replace("[agent]\n", agent) + deploy_section(port)
    project.commit({"prizm.toml": config})
    project.prizm("plan", "app", "A greeting service", "--yes")
    project.prizm("feature", "run")
    project.prizm("deploy", "--yes")

    assert project.landed() == ["F-001", "F-002"]
    assert greeting_at(port) == "hello"
    for step in ("implement", "independent_review"):
        assert "NEVER: add a dependency" in project.agent.prompt_of(step)
    project.prizm("docs", "check")

    project.run("--quick")
    done = project.prizm("deploy", "--yes", exits=1)

    assert "rolled back" in done.stdout.lower()
    assert greeting_at(port) == "hello"
