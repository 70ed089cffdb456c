"""What Prizm itself costs: prompt bytes, its own time for a task, and how a run grows."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from large import fresh_project, grow, run_three_tasks
from support.project import PRIZM, writes

PRIZMKIT_BYTES = 140_542


def seconds_of(project, argv):
    started = time.perf_counter()
    done = project.call(argv)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - started


def agents_seconds(project):
    """Since the last call, as their supervisors timed them."""
    results = list(project.root.glob(".git/prizm/tasks/*/*/*/exit.json"))
    seconds = sum(json.loads(path.read_text())["seconds"] for path in results)
    for path in results:
        path.unlink()
    return seconds


def one_task(folder):
    project, own = fresh_project(folder), []
    for number in range(9):
        whole = seconds_of(project, [PRIZM, "run", f"Add flag {number}", "--yes"])
        own.append(whole - agents_seconds(project))
    prompts = sum(len(it["prompt"].encode()) for it in project.agent.requests(task="T-002"))
    print(f"Prompts of a clean task: {prompts} bytes, {prompts / PRIZMKIT_BYTES:.3f} of PrizmKit's")
    print(f"Own time of `prizm run`: {statistics.median(own):.2f} s")
    project.list_features(*[{}] * 20)
    whole = seconds_of(project, [PRIZM, "feature", "run", "--jobs", "1"])
    print(f"Own time for a task of a list: {(whole - agents_seconds(project)) / 20:.2f} s")


def status(folder):
    run_three_tasks(project := fresh_project(folder))
    for size in (10, 1000, 10_000):
        grow(project, size)
        pairs = [
            (
                seconds_of(project, [PRIZM, "status", "--json"]),
                seconds_of(project, [sys.executable, "-c", "import click, msgspec"]),
            )
            for _ in range(15)
        ]
        mine, floor = map(statistics.median, zip(*pairs, strict=True))
        print(f"`status --json`, {size} tasks: {mine:.3f} s, {mine / floor:.2f} of the imports")


def long_run(folder, size, *, repository_grows):
    """Every worktree holds the files and reports of all earlier tasks, unless they are kept out."""
    project = fresh_project(folder)
    if not repository_grows:
        project.commit({".gitignore": ".prizmkit/\n"})
        turns = {f"F-{n:03}:implement": writes(f"{n % 50}.txt", "{id}") for n in range(1, size + 1)}
        project.agent.script(turns)
    project.list_features(*[{}] * size)
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = psutil.Popen(
        [PRIZM, "feature", "run", "--quick"], cwd=project.root, env=project.env, **quietly
    )
    peak = 0
    while run.status() != psutil.STATUS_ZOMBIE:
        peak = max(peak, run.memory_info().rss)
        time.sleep(0.2)
    cpu = run.cpu_times()
    assert run.wait() == 0
    own, others = cpu.user + cpu.system, cpu.children_user + cpu.children_system
    print(
        f"A quick run of {size} tasks: {peak >> 20} MiB; CPU a task: {own / size:.2f} s, "
        f"and {others / size:.2f} s in git, supervisors and agents",
        flush=True,
    )


if __name__ == "__main__":
    parts = {"task": [(one_task,)], "status": [(status,)]}
    for name, grows in {"long": False, "growing": True}.items():
        parts[name] = [(partial(long_run, repository_grows=grows), size) for size in (100, 1000)]
    for name in sys.argv[1:] or parts:
        for measure, *arguments in parts[name]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch), *arguments)
