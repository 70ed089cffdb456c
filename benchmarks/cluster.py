"""A cluster's throughput at one and at four workers, its cost per task, and a take-over's delay.

The agents sleep, so that one machine can stand in for five. `cluster.py SECONDS` sets how long.
"""

import os
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from prizm.lifecycle.events import Landed, Observed, Started
from prizm.records.journal import Journal
from support.isolation import isolated_environment, system_programs
from support.project import CLEAN_PATH, Project, wait_until, writes
from support.temporal import Cluster, Server

TURN_SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 5.0
TASKS_PER_WORKER = 3


@contextmanager
def new_cluster(folder: Path, server: Server, tasks: int):
    folder.mkdir()
    project = Project(
        folder, isolated_environment(folder / "home", system_programs(folder / "bin"))
    )
    with closing(project), closing(Cluster(project, server)) as cluster:
        project.list_features(*[{}] * tasks)
        yield cluster


def cpu_seconds(process) -> float:
    """With that of the children that it has waited for, such as git on either end of a push."""
    return sum(psutil.Process(process.pid).cpu_times()[:4])


def throughput(folder: Path, server: Server, workers: int) -> float:
    """Tasks a minute, from the first task's start to the last one's landing."""
    tasks = workers * TASKS_PER_WORKER
    with new_cluster(folder, server, tasks) as cluster:
        project, turn = cluster.project, {"sleep": TURN_SECONDS, "always": True}
        steps = dict.fromkeys(CLEAN_PATH, turn)
        project.agent.script(**steps | {"implement": writes("{id}.txt", "done\n", **turn)})
        processes = [it.worker.process for it in cluster.workers(workers)]
        before = sum(map(cpu_seconds, processes)), cpu_seconds(server.process)
        run = cluster.coordinate()
        run.says("offers")
        started_up, children = cpu_seconds(run.process), sum(os.times()[2:4])
        run.ends(seconds=3600)
        costs = {
            "coordinator": sum(os.times()[2:4]) - children - started_up,
            "worker": sum(map(cpu_seconds, processes)) - before[0],
            "server": cpu_seconds(server.process) - before[1],
        }
        assert len(set(project.landed())) == tasks
        histories = [Journal(it).events for it in project.root.glob(".git/prizm/tasks/*/*.jsonl")]
    events = [event for history in histories for event in history]
    first = min(it.at for it in events if isinstance(it, Started))
    seconds = max(it.at for it in events if isinstance(it, Landed)) - first
    landing = sum(map(landing_seconds, histories)) / tasks
    cpu = ", ".join(f"{name} {cost / tasks:.2f} s" for name, cost in costs.items())
    print(f"workers: {workers}, {tasks} tasks in {seconds:.1f} s")
    print(f"  CPU per task: {cpu}. At the head of the queue: {landing:.2f} s")
    return 60 * tasks / seconds


def landing_seconds(history) -> float:
    """The part of a task that no other can overlap: from its last reading to its landing."""
    at = {type(event): event.at for event in history}
    return at[Landed] - at[Observed]


def take_over(folder: Path, server: Server, how: str) -> float:
    """From the loss of a worker until its turn starts again on another."""
    with new_cluster(folder, server, 1) as cluster:
        agent = cluster.project.agent
        agent.script(implement=[{"sleep": 600}])
        cluster.workers(2)
        run = cluster.coordinate()
        holder = cluster.holder(wait_until(lambda: agent.requests("implement"))[0])
        lost_at = time.time()
        getattr(holder, how)()
        run.ends()
        return agent.requests("implement")[1]["at"] - lost_at


with tempfile.TemporaryDirectory() as scratch:
    root = Path(scratch)
    server = Server(root)
    try:
        print(f"{len(CLEAN_PATH)} turns of {TURN_SECONDS:g} s a task, one agent a worker")
        one, four = (throughput(root / str(count), server, count) for count in (1, 4))
        print(f"throughput at 4 workers: {four / one:.2f} times that of 1 (target: 3.4)")
        for how, name in (("lose_power", "killed"), ("freeze", "frozen")):
            seconds = take_over(root / how, server, how)
            print(f"take-over from a {name} worker: {seconds:.1f} s (target: 30)")
        print(f"load average: {os.getloadavg()[1]:.1f} over 5 minutes, on {os.cpu_count()} cores")
    finally:
        server.kill()
