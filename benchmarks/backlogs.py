"""Times Prizm and its peers on the same backlogs: 16 tasks of 5 to 25 s, with a test suite."""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import product
from pathlib import Path

import psutil

from contest.jail import jailed
from contest.runners import RUNNERS
from contest.workloads import KINDS, Task, backlog, ideal, lower_bound

NOT_THE_RUNNER = ("git", "sh", "sleep", "claude")


class Memory:
    """The peak, over a run, of the proportional set size of the runner's own processes."""

    def __init__(self, project):
        self.project, self.peak, self.next_look = project, 0, 0.0

    def look(self):
        if time.monotonic() < self.next_look:
            return
        self.next_look, total = time.monotonic() + 1, 0
        for process in self.project.living_processes():
            with suppress(psutil.Error):
                is_agent = process.cmdline() == self.project.agent.command
                if process.name() not in NOT_THE_RUNNER and not is_agent:
                    total += process.memory_full_info().pss
        self.peak = max(self.peak, total >> 20)


def timed_run(name, tasks, jobs, suite_seconds):
    """Seconds and MiB. A time counts only if the run ended by itself and every task landed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        runner = RUNNERS[name](Path(folder), tasks, jobs, {"check.sh": f"sleep {suite_seconds}\n"})
        memory, started = Memory(runner.project), time.monotonic()
        ended = runner.wait(runner.start(), 600, memory.look)
        seconds = time.monotonic() - started
        return seconds if ended and len(runner.landed()) == len(tasks) else None, memory.peak


def start_up(name):
    with tempfile.TemporaryDirectory() as folder:
        runner, times = RUNNERS[name](Path(folder), [], 1, {}), []
        for _ in range(8):
            started = time.monotonic()
            runner.start([runner.program.name, "--version"]).wait()
            times.append(time.monotonic() - started)
        return statistics.median(times)


def cost_per_task(name):
    """What a further task adds when agents and suite take no time, one task at a time."""
    few, many = (
        jailed(timed_run, name, [Task(f"t{it:02}") for it in range(count)], 1, 0)[0]
        for count in (1, 7)
    )
    return f"{(many - few) / 6:.2f} s" if few and many else "did not finish"


def compare(names, kinds, job_counts, seed, suite_seconds):
    print("| Backlog | Jobs | Estimates | Bound | Ideal | " + " | ".join(names) + " |")
    wasted, peaks = Counter(), Counter()
    for kind, jobs, estimates in product(kinds, job_counts, (True, False)):
        if kind == "equal" and not estimates:
            continue
        tasks = backlog(kind, seed, estimates=estimates)
        bound, best = lower_bound(tasks, jobs), ideal(tasks, jobs, suite_seconds)
        cells = [kind, jobs, "yes" if estimates else "no", f"{bound:.1f} s", f"{best:.1f} s"]
        for name in names:
            is_prizm = name.startswith("prizm")
            if not estimates and name != "prizm":
                # No peer orders its tasks by size, and --quick has the same order.
                cells.append("")
                continue
            seconds, peak = jailed(timed_run, name, tasks, jobs, suite_seconds)
            # Now and then ralphy fails to make a worktree, and drops that task.
            retried = " (second try)" * (seconds is None)
            if retried:
                seconds, peak = jailed(timed_run, name, tasks, jobs, suite_seconds)
            peaks[name] = max(peaks[name], peak)
            if estimates and kind != "equal":
                wasted[name] += seconds - bound if seconds else float("nan")
            of_ideal = f", {seconds / best:.2f} of ideal" if seconds and is_prizm else ""
            cells.append(
                f"{seconds / bound:.2f}{of_ideal}{retried}" if seconds else "did not finish"
            )
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    for name in names:
        print(
            f"{name}: {wasted[name]:.1f} s above the bound (uneven and graph, with estimates), "
            f"{peaks[name]} MiB, {jailed(start_up, name):.2f} s to start, "
            f"{cost_per_task(name)} a task",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", nargs="+", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--backlogs", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--jobs", nargs="+", type=int, default=[4, 8])
    parser.add_argument("--suite", type=float, default=1, help="the test suite's seconds")
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    options = parser.parse_args()
    print(f"Seed {options.seed}. Each cell is the run's time over the lower bound.")
    compare(options.runners, options.backlogs, options.jobs, options.seed, options.suite)
