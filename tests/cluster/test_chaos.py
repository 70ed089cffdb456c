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

    project.list_features(*[{}] * len(TASKS))
    project.agent.script(
        {
            # Killed once its reviewer has spoken.
            "F-002:independent_review": [{}, corrects()],
            "F-002:adjudicate": [
                until("never"),
                always(decides("accepted", write={"F-002.txt": "2\n"})),
            ],
            "F-009:plan": always(until("killed")),
            "F-009:implement": [
                until("thawed", then="echo stale > F-009.txt"),
                always(runs("echo 9 > F-009.txt")),
            ],
            "F-017:plan": always(until("server-back")),
            "F-017:implement": always(until("coordinator-back", then="echo {n} > F-017.txt")),
        }
    )
    cluster.workers(3, jobs=2)
    first = cluster.coordinate()

    killed = cluster.holder(taken("F-002", "adjudicate"))
    wait_until(lambda: project.status("F-002")["worker"] == killed.name)
    assert f"Feature 2  (on {killed.name})" in project.prizm("status").stdout
    killed.lose_power()
    (tmp_path / "killed").touch()

    frozen = cluster.holder(taken("F-009", "implement"))
    asleep = frozen.freeze()
    successor = cluster.holder(taken("F-009", "implement", times=2))
    (tmp_path / "thawed").touch()
    for process in asleep:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    frozen.worker.says("F-009 has gone on without this worker")
    killed.work(jobs=2)

    taken("F-017", "plan")
    cluster.server.kill()
    cluster.server.start()
    (tmp_path / "server-back").touch()

    taken("F-017", "implement")
    first.process.kill()
    first.process.wait()
    assert project.status("F-017")["status"] == "interrupted"
    second = cluster.coordinate()
    (tmp_path / "coordinator-back").touch()

    assert "completed=True" in second.ends()
    assert sorted(project.landed()) == TASKS
    assert project.files() == sorted([*(f"{it}.txt" for it in TASKS), "app.txt", "prizm.toml"])
    project.prizm("verify", f"HEAD~{len(TASKS)}..HEAD")
    assert successor is not frozen
    assert project.read("F-009.txt") == "9\n"
    assert project.read("F-017.txt") == "0\n"
    assert "left" in project.status("F-002")["downgrade_reason"]
    assert len(project.agent.requests("independent_review", "F-002")) == 2

    # Each loss of a worker repeats at most one turn.
    for task in TASKS:
        journal = project.read(f".git/prizm/tasks/{task}/journal.jsonl")
        asked = project.agent.steps(task)
        expected = [*CLEAN_PATH, "adjudicate", "code_review"] if task == "F-002" else CLEAN_PATH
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
