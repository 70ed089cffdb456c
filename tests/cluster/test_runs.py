"""What a person does with a run works across machines, and what must stay on one stays."""

import json
import signal
from pathlib import Path
from urllib.request import urlopen

from support.credentials import generated, private_key, unfamiliar_token
from support.project import answers, fails, runs, wait_until, writes

ROOT_DOC = ".prizmkit/prizm-docs/root.prizm"


def test_a_question_an_approval_and_a_conflict(cluster, project, tmp_path):
    where = f'echo "$HOME" >> {tmp_path}'
    project.configure(
        checks={"test": f"{where}/checked"},
        workspace={"setup": f"{where}/set-up"},
        run={"approve": ["commit"]},
    )
    project.list_features({}, {})
    project.agent.script(
        {
            "F-001:implement": [answers(question="Which word?"), writes("app.txt", "first\n")],
            "F-002:implement": writes("app.txt", "second\n"),
        },
        repair=writes("app.txt", "first\nsecond\n"),
    )
    (machine,) = cluster.workers(1, jobs=2)
    # The worker's agent is the only one.
    project.configure(commit=False, agent={"command": ["not-installed-here"]})

    cluster.coordinate("--quick").ends(exits=1)
    asking, held = project.statuses()
    assert "Which word?" in asking["reason"]
    assert (held["result"], held["worker"]) == ("COMMIT_BLOCKED", "w1")
    assert project.git("show", f"{held['branch']}:app.txt") == "second"
    assert "Checked on the worker w1." in project.artifact("test-report.md", "F-002")
    assert cluster.refs() == ["refs/heads/main"]

    project.prizm("answer", "F-001", "Use first.")
    project.prizm("approve", "F-002")
    project.configure(commit=False, run={"approve": []})
    Path(asking["workspace"], "by-hand.txt").write_text("mine\n")
    cluster.coordinate("--quick").ends()

    assert sorted(project.landed()) == ["F-001", "F-002"]
    assert (project.read("app.txt"), project.read("by-hand.txt")) == ("first\nsecond\n", "mine\n")
    answered = project.agent.requests("implement", "F-001")[1]
    assert "Use first." in answered["prompt"]
    assert answered["session"], "the conversation goes on where it began"
    assert [it["input"]["cause"] for it in project.agent.requests("repair")] == ["conflict"]
    for log in ("checked", "set-up"):
        assert set((tmp_path / log).read_text().split()) == {machine.env["HOME"]}
    assert project.task_worktrees() == []


def test_no_secret_travels_and_untracked_docs_do(cluster, project, server, tmp_path):
    password, key = generated(24), private_key()
    in_code, in_summary, in_spec, in_list = map(unfamiliar_token, range(4))
    project.commit({".gitignore": ".prizmkit/prizm-docs/\n.prizmkit/plans/\n"})
    project.configure(
        workspace={"copy": ["local.cfg"]},
        checks={"test": "grep -q worker local.cfg && ! grep -rq redacted settings.py"},
    )
    project.write({"local.cfg": "of-the-coordinator\n", ROOT_DOC: "PRIZM_VERSION: 4\n"})
    project.list_features({"description": f"An unmistakable wish. Use {in_list}"})
    leaks = {
        "settings.py": f'keep = 1\ntoken = "{in_code}"\n',
        "id.pem": key,
        ".env": "A=made-up\n",
    }
    project.agent.script(
        plan=runs(f"echo 'token {in_spec}' >> {{artifacts}}/spec.md"),
        implement=runs(
            f"grep password local.cfg > copy.txt; env > {tmp_path}/env",
            write=leaks,
            **answers(summary=f"Used {in_summary} for it."),
        ),
        repair=runs("grep -q keep settings.py && rm -f id.pem copy.txt && echo ok > settings.py"),
        retrospective=runs(f"grep -q VERSION {ROOT_DOC} && echo 'LANG: text' >> {ROOT_DOC}"),
    )
    machine = cluster.machine("w1")
    machine.write({"local.cfg": f"of-the-worker\npassword={password}\n"})
    machine.env |= {"TEMPORAL_API_KEY": generated(30), "TEMPORAL_TLS": "false"}
    machine.work()

    cluster.coordinate().ends()

    pushed = cluster.pushed()
    assert "An unmistakable wish" in pushed
    assert 'keep = 1\ntoken = "[redacted]"' in pushed
    private = [password, key.split()[4], in_code, in_summary, in_spec, in_list, "A=made-up"]
    assert [it for it in [*private, "of-the-coordinator", "of-the-worker\n"] if it in pushed] == []
    stored = server.stored()
    assert (
        json.loads(project.read(".git/prizm/tasks/F-001/journal.jsonl").split("\n")[0])[
            "uid"
        ].encode()
        in stored
    )
    assert [it for it in (b"unmistakable", b"Feature 1", b"settings.py") if it in stored] == []
    assert "TEMPORAL_API_KEY" not in (tmp_path / "env").read_text()
    assert "settings.py" in project.agent.prompt_of("repair")
    assert project.files() == [".gitignore", "app.txt", "prizm.toml", "settings.py"]
    assert project.read(ROOT_DOC) == "PRIZM_VERSION: 4\nLANG: text\n"
    assert project.status("F-001")["independently_checked"]
    assert "put back" not in project.prizm("log", "F-001").stdout


def test_the_budget_ctrl_c_and_going_on_alone(cluster, project, tmp_path):
    project.configure(run={"max_cost_usd": 0.02}, workspace={"setup": "touch installed"})
    project.list_features({})
    project.agent.script(
        implement=[
            writes("half.txt", "half\n", shell=f"touch {tmp_path}/begun", sleep=600),
            runs("test -e installed && echo rest > rest.txt"),
        ]
    )
    (machine,) = cluster.workers(1)

    assert "stopped_reason=budget" in cluster.coordinate().ends(exits=1)
    assert project.agent.steps() == ["plan", "plan_review"]

    project.configure(run={"max_cost_usd": None})
    dashboard = project.start("ui").stdout.readline().strip()
    run = cluster.coordinate()
    wait_until((tmp_path / "begun").exists)
    wait_until(lambda: "writing the code on w1" in urlopen(dashboard).read().decode())
    assert "stopped_reason=interrupted" in run.interrupt(exits=1)
    status = project.status("F-001")
    assert status["status"] == "interrupted"
    assert Path(status["workspace"], "half.txt").exists()
    assert not [it for it in machine.living_processes() if "scripted" in " ".join(it.cmdline())]

    project.prizm("resume", "F-001")
    assert project.files() == ["app.txt", "half.txt", "prizm.toml", "rest.txt"]
    assert project.status("F-001")["worker"] is None
    assert cluster.refs() == ["refs/heads/main"]


def test_a_worker_that_is_stopped_or_of_no_use_hands_its_task_on(cluster, project, tmp_path):
    project.list_features({})
    project.agent.script(
        implement=[
            fails("rate_limit", retry_after=1),
            fails("auth"),
            writes("half.txt", "half\n", shell=f"touch {tmp_path}/begun", sleep=600),
            runs("cp half.txt rest.txt"),
        ]
    )
    run = cluster.coordinate("--quick")
    run.says("Waiting for a worker")

    astray = cluster.machine("astray")
    astray.git("init", "--quiet", "--bare", "../other.git")
    astray.git("remote", "set-url", "origin", "../other.git")
    assert "name the same remote" in astray.work().worker.ends(exits=1)
    assert "cannot use its account" in cluster.machine("logged-out").work().worker.ends(exits=1)
    stopped = cluster.machine("stopped").work()
    wait_until((tmp_path / "begun").exists)
    stopped.worker.process.send_signal(signal.SIGTERM)
    stopped.worker.ends()
    cluster.machine("last").work()

    run.ends()
    limited, after_the_limit = project.agent.requests("implement")[:2]
    assert after_the_limit["at"] >= limited["at"] + 1
    assert project.read("rest.txt") == "half\n"
    assert project.status("F-001")["worker"] == "last"


def test_one_workers_usage_limit_does_not_hold_up_the_queue(cluster, project, tmp_path):
    limited = tmp_path / "limited"
    project.list_features({}, {})
    project.agent.script(
        {
            "F-001:retrospective": fails("rate_limit", retry_after=600) | runs(f"touch {limited}"),
            "F-002:implement": runs(f"until [ -e {limited} ]; do sleep 0.1; done; touch 2.txt"),
        }
    )
    cluster.workers(2)
    run = cluster.coordinate()

    run.says("landed")
    assert project.landed() == ["F-002"]
    assert "usage limit" in project.status("F-001")["reason"]
    run.interrupt(exits=1)
    assert len(project.agent.requests("retrospective", "F-001")) == 1
