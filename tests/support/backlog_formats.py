"""Saves one backlog as each tool would. A task is a title and whether it is done.

Where the format has dependencies, each task depends on the one before it.
"""

import json

import yaml


def task_master(tasks):
    entries = [
        {
            "id": number,
            "title": title,
            "status": "done" if done else "pending",
            "dependencies": _previous(number),
        }
        for number, (title, done) in enumerate(tasks, 1)
    ]
    return {".taskmaster/tasks/tasks.json": _json({"master": {"tasks": entries}})}


def ralph(tasks):
    stories = [
        {"id": f"US-{number:03}", "title": title, "priority": number, "passes": done}
        for number, (title, done) in enumerate(tasks, 1)
    ]
    return {"prd.json": _json({"project": "Shop", "userStories": stories})}


def ralphy(tasks):
    entries = [{"title": title, "completed": done} for title, done in tasks]
    return {"tasks.yaml": yaml.dump({"tasks": entries}, Dumper=yaml.CSafeDumper)}


def checklist(tasks):
    return {"PRD.md": "".join(f"- {_box(done)} {title}\n" for title, done in tasks)}


def beads(tasks):
    issues = [
        {
            "id": f"s-{number}",
            "title": title,
            "status": "closed" if done else "open",
            "dependencies": [
                {"depends_on_id": f"s-{it}", "type": "blocks"} for it in _previous(number)
            ],
        }
        for number, (title, done) in enumerate(tasks, 1)
    ]
    return {".beads/issues.jsonl": "".join(f"{json.dumps(issue)}\n" for issue in issues)}


def spec_kit(tasks):
    lines = [f"- {_box(done)} T{n:03} {title}\n" for n, (title, done) in enumerate(tasks, 1)]
    return {"specs/001-shop/tasks.md": "".join(["## Phase 1: Setup\n\n", *lines])}


def kiro(tasks):
    lines = [f"- {_box(done)} {n}. {title}\n" for n, (title, done) in enumerate(tasks, 1)]
    return {".kiro/specs/shop/tasks.md": "".join(["# Implementation Plan\n\n", *lines])}


def backlog_md(tasks):
    files = {}
    for number, (title, done) in enumerate(tasks, 1):
        fields = {
            "id": f"TASK-{number}",
            "title": title,
            "status": "Done" if done else "To Do",
            "dependencies": [f"task-{it}" for it in _previous(number)],
        }
        front = yaml.dump(fields, Dumper=yaml.CSafeDumper)
        files[f"backlog/tasks/task-{number} - Work.md"] = f"---\n{front}---\n"
    return files


def github(tasks):
    issues = [
        {
            "number": number,
            "title": title,
            "body": "".join(f"Depends on #{it}" for it in _previous(number)),
            "state": "CLOSED" if done else "OPEN",
            "url": f"https://github.com/example/shop/issues/{number}",
        }
        for number, (title, done) in enumerate(tasks, 1)
    ]
    return {"issues.json": _json(issues)}


FORMATS = {
    "Task Master": task_master,
    "Ralph": ralph,
    "ralphy": ralphy,
    "Markdown checklist": checklist,
    "beads": beads,
    "Spec Kit": spec_kit,
    "Kiro": kiro,
    "Backlog.md": backlog_md,
    "GitHub": github,
}


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _previous(number):
    return [number - 1] if number > 1 else []


def _box(done):
    return "[x]" if done else "[ ]"


def _json(value):
    return json.dumps(value, indent=2, ensure_ascii=False)
