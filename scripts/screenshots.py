"""Takes the pictures in docs/images from a real run, whose agent and costs are scripted.

Run `.venv/bin/python scripts/screenshots.py`. With a folder as its argument, it also saves every
page of the dashboard and the report there: light, dark and at a phone's width.
"""

import io
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.isolation import isolated_environment, system_programs  # noqa: E402
from support.project import PRIZM, Project, always, answers, wait_until  # noqa: E402

# Title, module, and the numbers of the tasks that it needs.
BACKLOG = [
    ("Show the total in the cart", "total", []),
    ("Search the catalogue by title", "search", []),
    ("Add sales tax at checkout", "tax", [1]),
    ("Export orders as CSV", "export", []),
    ("Accept discount codes", "discounts", [1]),
    ("Filter results by genre", "genres", [2]),
    ("Warn when stock runs low", "stock", []),
    ("Send a receipt by e-mail", "receipts", [3, 5]),
    ("Refund part of an order", "refunds", [8]),
    ("Suggest similar books", "similar", [6]),
]
TEST = """import unittest

from shop import {module}


class Test(unittest.TestCase):
    def test_adds_up_in_cents(self):
        self.assertEqual({module}.amount([(1250, 2), (499, 1)]), 2999)

    def test_nothing_is_zero(self):
        self.assertEqual({module}.amount([]), 0)
"""
CODE = '''def amount(lines):
    """In cents, so that nothing is lost to rounding."""
    return sum(price * count for price, count in lines)
'''
CORRECTION = {
    "target": "shop/total.py:3",
    "problem": "A negative quantity lowers the total.",
    "evidence": "`amount([(1250, -1)])` returns -1250.",
    "correction": "Refuse quantities below one.",
}
RULING = {"decision": "rejected", "evidence": "The cart refuses such a quantity when it is added."}
LOOKS = {
    "light": {"viewport": {"width": 1100, "height": 760}},
    "dark": {"viewport": {"width": 1100, "height": 760}, "color_scheme": "dark"},
    "phone": {"viewport": {"width": 375, "height": 760}},
}
TABS = ("summary", "plan", "diff", "reviews", "tests", "receipt", "transcript")
PAGES = ("", "board", "graph", "timeline", "task/F-003/summary", "task/F-008/summary")
THEME = TerminalTheme(
    (26, 27, 34),
    (232, 233, 238),
    [
        *((0, 0, 0), (255, 138, 143), (95, 208, 140), (240, 182, 84)),
        *((163, 166, 255), (238, 147, 211), (98, 200, 220), (232, 233, 238)),
    ],
)
WINDOW = """<body style="margin: 0"><pre style="width: fit-content; margin: 0; padding: 20px 24px;
background: {background}; color: {foreground}; font: 14px/1.5 monospace">{code}</pre>"""
COLUMNS = 112


def bookshop(folder, go):
    env = isolated_environment(folder / "home", system_programs(folder / "bin"))
    project = Project(folder, env, name="bookshop")
    files = {"shop/__init__.py": "", "tests/__init__.py": "", ".gitignore": "__pycache__/\n"}
    project.commit(
        {**files, "shop/cart.py": CODE, "tests/test_cart.py": TEST.format(module="cart")}
    )
    project.check_with("python3 -m unittest")
    project.list_features(
        *(
            {"title": title, "dependencies": [f"F-{n:03}" for n in needs]}
            for title, _, needs in BACKLOG
        )
    )
    script = {
        f"F-{number:03}:implement": {
            "write": {
                f"shop/{module}.py": CODE,
                f"tests/test_{module}.py": TEST.format(module=module),
            },
            "answer": {"summary": f"Added `shop/{module}.py`, with two tests."},
            "reply": {"usage": {"cost_usd": 0.31 + number * 0.37 % 0.5}},
            "sleep": 3,
        }
        for number, (_, module, _) in enumerate(BACKLOG, 1)
    }
    review = answers(result="CORRECTION_NEEDED", corrections=[CORRECTION], summary="One gap.")
    script["F-001:independent_review"] = [{}, review]
    script["F-001:adjudicate"] = answers(decisions=[RULING], verification="Ran the cart's tests.")
    script["F-003:plan"] = always(answers(question="Should tax be rounded per line, or per order?"))
    # A change to CI is held for a person's approval.
    script["F-004:implement"]["write"][".github/workflows/export.yml"] = "on: workflow_dispatch\n"
    waits = f"until [ -e {go} ]; do sleep 0.2; done"
    script["F-005:implement"]["shell"] = waits
    script["F-006:code_review"] = {"shell": waits}
    project.agent.script(script)
    return project


def at_terminal(project, *args):
    """Returns the process, and a function that gives what its terminal shows."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, COLUMNS))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {**project.env, "TERM": "xterm-256color"}
    process = subprocess.Popen([PRIZM, *args], cwd=project.root, env=env, **streams)
    project.started.append(process)
    os.close(theirs)
    written = bytearray()

    def read():
        with suppress(OSError):
            while more := os.read(ours, 65536):
                written.extend(more)

    def screen():
        # The view redraws with these two sequences alone: up a line, and erase the line.
        lines = [f"\x1b[2m$\x1b[0m prizm {' '.join(args)}", ""]
        for piece in re.split(r"(\n|\x1b\[1A|\x1b\[2K)", written.decode(errors="ignore")):
            if piece == "\n":
                lines.append("")
            elif piece == "\x1b[1A":
                lines.pop()
            else:
                lines[-1] = "" if piece == "\x1b[2K" else lines[-1] + piece.replace("\r", "")
        return "\n".join(lines).rstrip()

    threading.Thread(target=read, daemon=True).start()
    return process, screen


def save_terminal(browser, shown, path):
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(shown))
    with browser.new_page() as page:
        page.set_content(console.export_html(theme=THEME, code_format=WINDOW, inline_styles=True))
        page.locator("pre").screenshot(path=path)


def save_looks(browser, addresses, folder):
    for look, options in LOOKS.items():
        with browser.new_page(**options) as page:
            for name, address in addresses.items():
                page.goto(address)
                page.screenshot(path=folder / f"{look}-{name}.png", full_page=True)


def has_settled(project):
    running = {it["id"] for it in project.statuses() if it["status"] == "running"}
    time.sleep(2)
    waiting = {"F-005": "implement", "F-006": "code_review"}
    return running == set(waiting) and all(
        map(project.agent.requests, waiting.values(), waiting, strict=True)
    )


def main(every_page):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        go = Path(folder, "go")
        project = bookshop(Path(folder), go)
        try:
            run, screen = at_terminal(project, "feature", "run")
            address = project.start("ui").stdout.readline().strip()
            wait_until(lambda: has_settled(project), 150)
            save_terminal(browser, screen(), ROOT / "docs/images/terminal.png")
            with browser.new_page(**LOOKS["light"]) as page:
                page.goto(address)
                page.screenshot(path=ROOT / "docs/images/dashboard.png", full_page=True)
            if every_page:
                paths = (*PAGES, *(f"task/F-001/{tab}" for tab in TABS))
                pages = {it.replace("/", "-") or "overview": address + it for it in paths}
                save_looks(browser, pages, every_page)
                go.touch()
                run.wait()
                report = Path(project.prizm("report").stdout.strip())
                save_looks(browser, {"report": report.as_uri()}, every_page)
                save_terminal(browser, screen(), every_page / "closing-summary.png")
        finally:
            project.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
