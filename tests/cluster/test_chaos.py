"""Every machine of a cluster fails in turn, and the backlog lands all the same."""

from collections import Counter
from contextlib import suppress

import psutil

from support.project import CLEAN_PATH, always, corrects, decides, runs, wait_until

TASKS = [f"F-{number:03}" for number in range(1, 25)]


def test_each_task_lands_once_whatever_is_lost(cluster, project, tmp_path):
    def until(name, then="true"):
        return runs(f"while [ ! -e {tmp_path}/{name} ]; do sleep 0.1; done; {then}")

    def taken(task, step, times=1):
        wait_until(lambda: len(project.agent.requests(step, task)) >= times, 300)
        return project.agent.requests(step, task)[times - 1]

    project.list_features(*[{}] * 17, *[{"dependencies": ["F-017"]}] * 7)
    project.agent.script(
        {
            # Killed once its reviewer has spoken.
            "F-002:independent_review": [{}, corrects()],
            "F-002:adjudicate": [
                until("never"),
                always(decides("accepted", write={"F-002.txt": "2\n"})),
            ],
            "F-009:code_review": [until("thawed", then="echo stale > F-009.txt"), always({})],
            "F-009:implement": always(until("killed", then="echo 9 > F-009.txt")),
            "F-017:implement": always(until("server-back", then="touch F-017.txt")),
            "F-018:code_review": always(until("coordinator-back")),
        }
    )
    # Four are begun here, and keep their whole lifecycle. The rest are quick, to save time.
    project.configure(commit=False, run={"max_cost_usd": 0.01})
    project.prizm("feature", "run", "F-001:F-004", exits=1)
    project.configure(commit=False, run={"max_cost_usd": None})
    cluster.workers(3, jobs=2)
    first = cluster.coordinate("--quick")

    killed = cluster.holder(taken("F-002", "adjudicate"))
    wait_until(lambda: project.status("F-002")["worker"] == killed.name)
    assert f"Feature 2  (on {killed.name})" in project.prizm("status").stdout
    killed.lose_power()
    (tmp_path / "killed").touch()

    frozen = cluster.holder(taken("F-009", "code_review"))
    asleep = frozen.freeze()
    successor = cluster.holder(taken("F-009", "code_review", times=2))
    (tmp_path / "thawed").touch()
    for process in asleep:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    frozen.worker.says("F-009 has gone on without this worker")
    killed.work(jobs=2)

    taken("F-017", "implement")
    cluster.server.kill()
    cluster.server.start()
    (tmp_path / "server-back").touch()

    taken("F-018", "code_review")
    first.process.kill()
    first.process.wait()
    assert project.status("F-018")["status"] == "interrupted"
    second = cluster.coordinate("--quick")
    (tmp_path / "coordinator-back").touch()

    assert "completed=True" in second.ends()
    assert sorted(project.landed()) == TASKS
    assert project.files() == sorted([*(f"{it}.txt" for it in TASKS), "app.txt", "prizm.toml"])
    project.prizm("verify", f"HEAD~{len(TASKS)}..HEAD")
    assert successor is not frozen
    assert project.read("F-009.txt") == "9\n"
    assert len(project.agent.requests("code_review", "F-018")) == 1
    assert "left" in project.status("F-002")["downgrade_reason"]
    assert len(project.agent.requests("independent_review", "F-002")) == 2

    # Each loss of a worker repeats at most one turn.
    for task in TASKS:
        journal = project.read(f".git/prizm/tasks/{task}/journal.jsonl")
        asked = project.agent.steps(task)
        expected = CLEAN_PATH + ["adjudicate", "code_review"] * (task == "F-002")
        repeated = (Counter(asked) - Counter(expected)).total()
        lost = journal.count("so it goes to the next one")
        assert repeated <= lost, (task, asked)
    assert cluster.refs() == ["refs/heads/main"]
    assert project.git("rev-parse", "origin/main") == project.git("rev-parse", "HEAD~24")
    for machine in cluster.machines:
        machine.worker.interrupt(exits=0)
        assert machine.git("branch", "--format=%(refname:short)") == "main"
        assert "/F-0" not in machine.git("worktree", "list")
        assert machine.landed() == []
