"""Times each command and dashboard page: small and large repository, 10 to 10,000 tasks."""

import shlex
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from large import add_real_files, fresh_project, grow, run_three_tasks
from support.project import PRIZM

SIZES = {"small": (10, 1000, 10_000), "large": (10, 10_000)}
REPEATS = {"small": 3, "large": 1}
TABS = ("summary", "plan", "diff", "reviews", "tests", "receipt", "transcript?turn=4")
PAGES = ("", "board", "graph", "timeline", *(f"task/F-001/{tab}" for tab in TABS))
# In this order, as some undo others. {n} is the repeat's number, and {id} the newest task.
COMMANDS = """
    --help, --version, completion bash, status, status --json, status F-001, feature status,
    feature run --dry-run, log F-001, diff F-001, report, report --markdown, verify,
    daemon status, clean --dry-run, deploy discover, docs check, docs show app.txt, doctor, test,
    plan feature more --here, import ../tasks.md --dry-run, add More-{n} --kind bugfix,
    skip B-001, bugfix unskip B-001, answer F-003 That, init --yes --agent claude, init --undo,
    start Talk-{n}, next, reset {id}, run Land-{n} --yes, run Hold-{n} --quick, approve {id},
    resume {id}
"""
EXITS_1 = ("run Hold", "daemon status", "docs check")
# The longest that the page's own thread is busy at a stretch, which is what a freeze is.
WATCH_TASKS = """
    window.longest = 0;
    new PerformanceObserver((list) => {
        for (const task of list.getEntries()) window.longest = Math.max(longest, task.duration);
    }).observe({type: "longtask", buffered: true});
"""
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def time_commands(project, seconds):
    newest = None
    for command in map(str.strip, COMMANDS.split(",")):
        argv = [PRIZM, *shlex.split(command.format(n=len(seconds["--help"]), id=newest))]
        started = time.perf_counter()
        done = project.call(argv)
        seconds[command.replace("-{n}", "")].append(time.perf_counter() - started)
        assert done.returncode <= command.startswith(EXITS_1), f"{command}: {done.stderr}"
        if command.startswith(("start", "run")):
            newest = max(project.root.glob(".git/prizm/tasks/T-*")).name


def time_pages(project, browser, seconds):
    """Until each is painted. The overview is the first page after a launch."""
    server = project.start("ui")
    address = server.stdout.readline().strip()
    with browser.new_page() as page:
        page.add_init_script(WATCH_TASKS)
        for path in PAGES:
            started = time.perf_counter()
            assert page.goto(address + path).ok, path
            page.evaluate(PAINTED)
            name = path.rpartition("/")[2].partition("?")[0] or "overview"
            seconds[f"page: {name}"].append(time.perf_counter() - started)
            # Long enough for a live update, and for what the server had read to grow old.
            page.wait_for_timeout(1200)
            if name == "diff":
                seconds["page: diff, longest freeze"].append(page.evaluate("longest") / 1000)
    server.terminate()


def measure(repository, browser):
    with tempfile.TemporaryDirectory() as folder:
        project = fresh_project(Path(folder))
        Path(folder, "tasks.md").write_text("- [ ] Export as CSV\n")
        if repository == "large":
            add_real_files(project)
        run_three_tasks(project)
        try:
            for size in SIZES[repository]:
                grow(project, size)
                seconds = defaultdict(list)
                for _ in range(REPEATS[repository]):
                    time_commands(project, seconds)
                    time_pages(project, browser, seconds)
                yield f"{repository}, {size:,}", {key: median(it) for key, it in seconds.items()}
        finally:
            project.close()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        columns = dict(it for each in sys.argv[1:] or SIZES for it in measure(each, chromium))
    print("| ms, and ratio to the first | " + " | ".join(columns) + " |")
    for name, first in next(iter(columns.values())).items():
        cells = (
            f"{it[name] * 1000:.0f} ({it[name] / (first or 1):.1f})" for it in columns.values()
        )
        print(f"| {name} | {' | '.join(cells)} |")
