"""Large inputs: a real repository, thousands of tasks, a long diff and a long transcript."""

import json
import subprocess
import sys
import zipfile

from support.isolation import TOOLS, isolated_environment, system_programs
from support.project import Project, answers, writes

# 36,487 files and 110 MB.
REAL_PACKAGE = "homeassistant==2024.3.3"


def fresh_project(folder):
    return Project(folder, isolated_environment(folder / "home", system_programs(folder / "bin")))


def add_real_files(project):
    saved = TOOLS / "releases/homeassistant"
    if not any(saved.glob("*.whl")):
        options = ["--quiet", "--no-deps", "--dest", str(saved)]
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, REAL_PACKAGE], check=True
        )
    zipfile.ZipFile(next(saved.glob("*.whl"))).extractall(project.root)
    project.git("config", "gc.auto", "0")
    project.commit({})
    project.git("gc", "--quiet")


def run_three_tasks(project):
    """F-001 lands 20,000 lines and gets a 50 MB transcript, and F-003 has a question."""
    project.list_features({}, {}, {})
    lines = "".join(f"value_{n} = compute({n}, 'some text')\n" for n in range(20_000))
    project.agent.script(
        {"F-001:implement": writes("big.py", lines), "F-003:implement": answers(question="Which?")}
    )
    project.prizm("feature", "run", exits=1)
    event = json.dumps({"type": "assistant", "text": "Reading the next file. " * 20}) + "\n"
    transcript = project.root / ".git/prizm/tasks/F-001/turns/4/stdout"
    transcript.write_text(event * (50 * 10**6 // len(event)))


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
