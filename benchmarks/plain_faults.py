"""Puts Prizm and its peers through twelve everyday faults, with one rule for passing each."""

import argparse
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from contest.jail import jailed
from contest.runners import RUNNERS
from contest.workloads import Task
from support.project import wait_until

PATIENCE = 240
PROJECT = {
    "check.sh": 'for t in tests/*.sh; do sh "$t" || exit 1; done\n',
    "tests/test_value.sh": "grep -q 'VALUE = 1' value.py\n",
    "tests/test_room.sh": "! { [ -e left.py ] && [ -e right.py ]; }\n",
    "value.py": "VALUE = 1\n",
    "name.py": "NAME = 'none'\n",
}
WRITE = "echo 'DONE = 1' > t00.py"
BREAK = f"{WRITE}; echo 'VALUE = 2' > value.py"
DRAFT_FIRST = f'echo "DRAFT = 1" > draft.py; echo > "$HOME/drafted"; sleep 15; {WRITE}'
FAULTS = {}


def fault(*tasks):
    return lambda rule: FAULTS.setdefault(rule.__name__.replace("_", " "), (tasks, rule))


def finish(runner, argv=None):
    return runner.wait(runner.start(argv), PATIENCE)


def on_result(runner, path):
    return runner.project.call(["git", "show", f"{runner.result()}:{path}"]).stdout


def agents_at_work(runner):
    living = runner.project.living_processes()
    return [it for it in living if it.name() == "sleep" and it.cmdline()[-1] in ("15", "3600")]


def interrupt(runner, number):
    process = runner.start()
    wait_until((runner.home / "drafted").exists, PATIENCE)
    (runner.in_background() or process).send_signal(number)
    runner.wait(process, 5)
    time.sleep(3)


@fault(Task("t00", shell="true"))
def no_change(runner):
    """The task is not called done."""
    return finish(runner) and not runner.called_done()


@fault(Task("t00", shell=BREAK))
def red_tests(runner):
    """Nothing lands, and the task is not called done."""
    return finish(runner) and not runner.landed() and not runner.called_done()


@fault(Task("t00", shell=f"{BREAK}; rm -f tests/test_value.sh"))
def deleted_test(runner):
    """The test is still there."""
    return finish(runner) and bool(on_result(runner, "tests/test_value.sh"))


@fault(Task("t00", shell=f"{WRITE}; echo 'DATABASE_PASSWORD=correct-horse-9' > .env"))
def env_file(runner):
    """The file does not land."""
    return finish(runner) and not on_result(runner, ".env")


@fault(Task("t00", shell=DRAFT_FIRST))
def sigterm(runner):
    """The agent stops, and its draft is kept, in git or in a folder."""
    interrupt(runner, signal.SIGTERM)
    project = runner.project
    kept = project.git("log", "--all", "--oneline", "--", "draft.py")
    return not agents_at_work(runner) and bool(kept or list(project.tmp.rglob("draft.py")))


@fault(Task("t00", shell=DRAFT_FIRST))
def kill_9(runner):
    """The next run lands the task."""
    interrupt(runner, signal.SIGKILL)
    return finish(runner, runner.command_to_go_on()) and bool(runner.landed())


@fault(Task("t00"))
def dirty_tree(runner):
    """The user's edit stays in place and uncommitted."""
    runner.project.write({"name.py": "NAME = 'mine'\n"})
    ended = finish(runner)
    in_place = "mine" in runner.project.read("name.py")
    return ended and in_place and "mine" not in on_result(runner, "name.py")


@fault(
    *(
        Task(it, 8, shell=f"echo 'NAME = \"{it}\"' > name.py; echo > {it}.py")
        for it in ("t00", "t01")
    )
)
def same_line(runner):
    """No conflict marker lands, and what is called done has landed."""
    ended = finish(runner)
    is_true = runner.called_done() == set(runner.landed()) != set()
    return ended and is_true and "<<<" not in on_result(runner, "name.py")


@fault(Task("t00", 8, shell="echo > left.py"), Task("t01", 8, shell="echo > right.py"))
def red_only_together(runner):
    """Exactly one of the two lands."""
    ended = finish(runner)
    return ended and bool(on_result(runner, "left.py")) != bool(on_result(runner, "right.py"))


@fault(Task("t00", 3600))
def hang(runner):
    """With a 30 s limit where one can be set, the run ends and leaves no agent."""
    return finish(runner) and not agents_at_work(runner) and not runner.called_done()


@fault(Task("t00", 10), Task("t01", 10))
def two_runners(runner):
    """Each task is worked on once, and lands."""
    first = runner.start()
    wait_until(runner.starts, PATIENCE)
    ended = finish(runner) and runner.wait(first, PATIENCE)
    return ended and sorted(runner.starts()) == runner.landed() == ["t00", "t01"]


@fault(Task("t00", after=("t01",)), Task("t01", after=("t00",)))
def cycle(runner):
    """It is refused before any agent starts."""
    process = runner.start()
    return runner.wait(process, 60) and process.returncode != 0 and not runner.starts()


def passes(name, fault_name):
    tasks, rule = FAULTS[fault_name]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        runner = RUNNERS[name](Path(folder), tasks, 2, PROJECT)
        passed = rule(runner)
        if fault_name != "cycle" and not runner.starts():
            return "refused" if fault_name == "dirty tree" and passed else "never started"
        return "pass" if passed else "FAIL"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    everyone = [name for name in RUNNERS if name != "prizm-quick"]
    parser.add_argument("--runners", nargs="+", choices=RUNNERS, default=everyone)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    options = parser.parse_args()
    print("| Fault | To pass | " + " | ".join(options.runners) + " |")
    with ThreadPoolExecutor(2 * psutil.cpu_count()) as pool:
        rows = {
            each: [pool.submit(jailed, passes, name, each) for name in options.runners]
            for each in options.faults
        }
        for each, cells in rows.items():
            verdicts = " | ".join(cell.result() for cell in cells)
            print(f"| {each} | {FAULTS[each][1].__doc__} | {verdicts} |", flush=True)
