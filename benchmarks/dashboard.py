"""Times every page of the dashboard in Chromium, and log, diff and report, on 10 to 10,000 tasks.

Each backlog holds a 20,000-line diff and a 50 MB transcript. Run scripts/install-browser, then
`.venv/bin/python benchmarks/dashboard.py`.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.isolation import isolated_environment, system_programs
from support.project import Project, answers, writes

SIZES = (10, 1000, 10_000)
LAUNCHES = 3
TABS = ("summary", "plan", "diff", "reviews", "tests", "receipt", "transcript?turn=4")
PAGES = ("", "board", "graph", "timeline", *(f"task/F-001/{tab}" for tab in TABS))
COMMANDS = ("log F-001", "diff F-001", "report", "report --markdown")
# The longest that the page's own thread is busy at a stretch, which is what a freeze is.
WATCH_TASKS = """
    window.longest = 0;
    new PerformanceObserver((list) => {
        for (const task of list.getEntries()) window.longest = Math.max(longest, task.duration);
    }).observe({type: "longtask", buffered: true});
"""
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def run_three_tasks(folder):
    project = Project(
        folder, isolated_environment(folder / "home", system_programs(folder / "bin"))
    )
    project.list_features({}, {}, {})
    lines = "".join(f"value_{n} = compute({n}, 'some text')\n" for n in range(20_000))
    project.agent.script(
        {"F-001:implement": writes("big.py", lines), "F-003:implement": answers(question="Which?")}
    )
    project.prizm("feature", "run", exits=1)
    event = json.dumps({"type": "assistant", "text": "Reading the next file. " * 20}) + "\n"
    transcript = project.root / ".git/prizm/tasks/F-001/turns/4/stdout"
    transcript.write_text(event * (50 * 10**6 // len(event)))
    return project


def grow(project, size):
    """Copies real records: one task in 20 has a question, the rest have landed in the same run."""
    records = project.root / ".git/prizm"
    run = (records / "runs/1.jsonl").read_text()
    shares = [it for line in run.splitlines() for it in json.loads(line).get("tasks", [])]
    last_share = {share["id"]: share for share in shares}
    for number in range(4, size + 1):
        model, name = 3 if number % 20 == 0 else 2, f"F-{number:03}"
        source, target = records / f"tasks/F-00{model}", records / "tasks" / name
        if target.exists():
            continue
        target.mkdir()
        share = last_share[source.name]

        def renamed(text, model=model, name=name, number=number, uid=share["uid"]):
            text = text.replace(f"F-00{model}", name).replace(uid, f"{number:032}")
            return text.replace(f"Feature {model}", f"Feature {number}")

        journal = renamed((source / "journal.jsonl").read_text()).encode()
        summary = json.loads(renamed((source / "summary.json").read_text()))
        (target / "journal.jsonl").write_bytes(journal)
        (target / "summary.json").write_text(json.dumps({**summary, "journal_size": len(journal)}))
        run += renamed(json.dumps({"tasks": [share]})) + "\n"
    (records / "runs/1.jsonl").write_text(run)
    project.list_features(
        *({"dependencies": [f"F-{n // 2:03}"] * (n > 5)} for n in range(1, size + 1))
    )


def measure(project, browser):
    """For each page, the seconds until it is painted. The first is the first after a launch."""
    server = project.start("ui")
    address, seconds = server.stdout.readline().strip(), {}
    with browser.new_page() as page:
        page.add_init_script(WATCH_TASKS)
        for path in PAGES:
            started = time.perf_counter()
            assert page.goto(address + path).ok, path
            page.evaluate(PAINTED)
            seconds[path.rpartition("/")[2] or "overview, first"] = time.perf_counter() - started
            # Long enough for a live update, and for what the server had read to grow old.
            page.wait_for_timeout(1200)
            if path.endswith("diff"):
                seconds["diff, longest freeze"] = page.evaluate("longest") / 1000
    server.terminate()
    for command in COMMANDS:
        started = time.perf_counter()
        project.prizm(*command.split())
        seconds[f"prizm {command}"] = time.perf_counter() - started
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        project, results = run_three_tasks(Path(folder)), []
        try:
            for size in SIZES:
                grow(project, size)
                launches = [measure(project, browser) for _ in range(LAUNCHES)]
                results.append({name: median(it[name] for it in launches) for name in launches[0]})
        finally:
            project.close()
    print(f"{'ms, and ratio to the smallest':<30}" + "".join(f"{n:>12,} tasks" for n in SIZES))
    for name, least in results[0].items():
        cells = (f"{it[name] * 1000:>10.0f} {it[name] / (least or 1):>6.1f}x" for it in results)
        print(f"{name:<30}{''.join(cells)}")


if __name__ == "__main__":
    main()
