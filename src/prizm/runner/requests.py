"""What the worker is asked in each turn. Nothing that its conversation holds is said again."""

import re
from pathlib import Path
from typing import Any

import msgspec

from prizm.agents.base import Request
from prizm.lifecycle import DOCS
from prizm.lifecycle.answers import answer_schema
from prizm.lifecycle.replies import Brief, Step
from prizm.lifecycle.review import MAX_ROUNDS
from prizm.lifecycle.task import Task
from prizm.project.docs import docs_folder, docs_map, guidance
from prizm.prompts import render
from prizm.repo import trees
from prizm.runner.work import Work
from prizm.text import listed, one_line

GUIDANCE_BYTES = 4000


def worker_request(work: Work, step: Step) -> Request:
    task, folder = work.task, work.workspace.folder
    conversation = task.conversation
    data = _input(task, step, work.workspace.artifact_dir)
    explain = step not in conversation.steps_explained
    values = {
        "step": step,
        "task": task.created.brief,
        "requirement": requirement_text(task.created.brief),
        "artifact_dir": str(work.workspace.artifact_dir),
        "base": work.snapshot.base[:12],
        "comparison": work.workspace.comparison(),
        "elsewhere": work.run.in_conversation and folder != work.repo.checkout and str(folder),
        "brief": not conversation.briefed,
        "explain": explain,
        "asked_already": conversation.owes == step,
        "planned": bool(task.plan),
        "changed": not work.snapshot.empty,
        "notes": [
            {"about": one_line(note.about, 500), "text": note.text}
            for note in task.notes[conversation.notes_told :]
        ],
        "problem": one_line(task.last_problem, 1000) if task.failed_attempts else "",
        "max_rounds": MAX_ROUNDS[task.review_stage],
        "after_repair": task.last_repair is not None,
        "test_command": work.run.checks.test_command,
        "docs_map": docs_map(folder),
        "docs_folder": docs_folder(folder),
        "writable_docs": DOCS,
        "guidance": _guidance(work, step) if explain else "",
    }
    return Request(
        step=step,
        role="worker",
        session=conversation.session,
        model=_model(work),
        task=task.created.brief,
        prompt=render("turn", **values | data),
        schema=answer_schema(step),
        input=data,
    )


def requirement_text(brief: Brief) -> str:
    restates_title = brief.description.startswith(brief.title.removesuffix("…"))
    return brief.description if restates_title else f"{brief.title}\n{brief.description}"


def _model(work: Work) -> str | None:
    task, agent = work.task, work.run.config.agent
    if work.run.in_conversation:
        return agent.model
    models: dict[Any, str] = agent.models
    by_stage, by_kind = models.get(task.stage), models.get(task.created.brief.kind)
    return task.created.model or by_stage or by_kind or agent.model


def _input(task: Task, step: Step, artifact_dir: Path) -> dict[str, Any]:
    review = task.review(task.review_stage)
    place, round_number = {"artifact_dir": str(artifact_dir)}, {"round": len(review.rounds) + 1}
    match step:
        case "plan_review":
            return {**place, **round_number}
        case "code_review":
            return round_number
        case "adjudicate":
            assert review.last_opinion
            corrections = msgspec.to_builtins(review.last_opinion.corrections)
            return {"stage": review.stage, **place, "corrections": corrections}
        case "repair":
            assert task.repair
            return msgspec.structs.asdict(task.repair)
    return place


def _guidance(work: Work, step: Step) -> str:
    """Rules and traps for the files that the task names, and later for those that it touched."""
    task, folder = work.task, work.workspace.folder
    named = paths_named(f"{task.created.brief.description} {task.documents.plan}", folder)
    if step == "implement":
        found = guidance(folder, named, GUIDANCE_BYTES)
        told = ""
    elif step == "code_review":
        touched = trees.changed_paths(work.repo, work.snapshot.base, work.snapshot.code)
        found = guidance(folder, touched, GUIDANCE_BYTES)
        knows = "implement" in task.conversation.steps_explained
        told = guidance(folder, named, GUIDANCE_BYTES).text if knows else ""
    else:
        return ""
    known = {line for line in told.splitlines() if line.startswith("- ")}
    lines = [line for line in found.text.splitlines() if line not in known]
    if not any(line.startswith("- ") for line in lines):
        return ""
    return "\n".join([*lines, *[f"More in: {listed(found.omitted)}"] * bool(found.omitted)])


def paths_named(text: str, folder: Path) -> list[str]:
    """Words that are a path in the project, or a new file in one of its folders."""
    words = dict.fromkeys(
        word.strip("./") for word in re.findall(r"[\w./-]{3,200}", text[:200_000])
    )
    candidates = [word for word in words if ("/" in word or "." in word) and ".." not in word]
    return [
        word
        for word in candidates[:500]
        if (folder / word).exists() or ("/" in word and (folder / word).parent.is_dir())
    ]
