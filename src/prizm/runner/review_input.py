"""Captures what the independent reviewer sees: from git and the journal, never the agent's word."""

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

from prizm.agents.base import Request
from prizm.lifecycle.answers import answer_schema
from prizm.lifecycle.replies import Brief
from prizm.lifecycle.review import MAX_RESPONSES, Review
from prizm.project.docs import guidance
from prizm.prompts import render
from prizm.records.review_report import adjudications
from prizm.repo import trees
from prizm.repo.diffs import TooLarge, readable_diff
from prizm.repo.related import related_code
from prizm.runner.requests import paths_named, requirement_text
from prizm.runner.work import Work

MAX_INPUT_BYTES = 400_000
RELATED_BYTES = 40_000
RULES_BYTES = 8_000
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "CODEBUDDY.md")


class CannotShow(Exception):
    """The reason why the review is downgraded."""


def reviewer_probe(task: Brief, model: str | None) -> Request:
    """A request shaped like a reviewer's, for proving its limits."""
    return _request(task, model, None, "Answer NO_CORRECTION_NEEDED.", {})


def reviewer_request(work: Work) -> tuple[Request, list[str]]:
    """Also returns the unchanged files that are shown whole because the reviewer asked."""
    task, snapshot = work.task, work.snapshot
    review = task.review(task.review_stage)
    if review.stranded:
        raise CannotShow("the reviewer's conversation is on a machine that the task has left")
    asked_for = _files_asked_for(work, review)
    if review.stage == "plan":
        payload: dict[str, Any] = {"spec.md": task.documents.spec, "plan.md": task.documents.plan}
        files = [
            {"path": f"{task.created.artifact_dir}/{name}", "state": "current", "hash": _hash(text)}
            for name, text in payload.items()
        ]
        paths = paths_named(task.documents.plan, work.workspace.folder)
        not_shown: list[str] = []
    else:
        payload, files, not_shown = _change(work)
        paths = [file["path"] for file in files]
    payload |= {f"file {path}": text for path, text in asked_for.items()}
    rules, rules_not_shown = _rules(work, paths)
    manifest = {
        "task": task.id,
        "stage": review.stage,
        "response": len(review.responses) + 1,
        "base": snapshot.base,
        "tree": snapshot.code,
        "files": files,
        "not_shown": [*not_shown, *rules_not_shown],
    }
    context = {name: value for name, value in _context(work, review, rules) if value}
    data = {
        "stage": review.stage,
        "response": manifest["response"],
        "manifest": manifest,
        "context": context,
        "payload": payload,
    }
    blocks = [
        (name.split()[0].removesuffix(".md"), _as_text(name, value))
        for name, value in {"manifest": manifest, **context, **payload}.items()
    ]
    malformed = bool(review.responses) and review.responses[-1].opinion is None
    prompt = render(
        "independent_review",
        **data,
        blocks=blocks,
        # No text can close its own block, since that would take knowing its own hash.
        seal=_hash(repr(blocks))[:8],
        explain=not review.responses,
        max_responses=MAX_RESPONSES[review.stage],
        problem=task.last_problem if malformed else "",
    )
    if len(prompt.encode()) > MAX_INPUT_BYTES:
        raise CannotShow(_too_large())
    request = _request(task.created.brief, task.model, review.session, prompt, data)
    return request, list(asked_for)


def _request(
    task: Brief, model: str | None, session: str | None, prompt: str, data: dict[str, Any]
) -> Request:
    return Request(
        step="independent_review",
        role="reviewer",
        session=session,
        model=model,
        task=task,
        prompt=prompt,
        schema=answer_schema("independent_review"),
        # File names need not be valid UTF-8, and a request must be.
        input=json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")),
    )


def _too_large() -> str:
    return f"the change is too large to show (the limit is {MAX_INPUT_BYTES // 1000} KB)"


def _change(work: Work) -> tuple[dict[str, Any], list[dict[str, str]], list[str]]:
    base, code = trees.code_of(work.repo, work.snapshot.base), work.snapshot.code
    try:
        diff = readable_diff(work.repo, base, code, MAX_INPUT_BYTES)
    except TooLarge:
        raise CannotShow(_too_large()) from None
    files = []
    for change in diff.changes:
        entry = change.new or change.old
        assert entry
        file = {"path": change.path, "state": change.state, "hash": entry.id}
        if change.renamed_from:
            file["from"] = change.renamed_from
        if change.path in diff.listed_only:
            file["not_shown"] = diff.listed_only[change.path]
        files.append(file)
    room = min(RELATED_BYTES, (MAX_INPUT_BYTES - len(diff.text.encode())) // 4)
    related = related_code(work.repo, code, diff, room)
    payload = {"diff": diff.text, **{f"excerpt {path}": text for path, text in related.excerpts}}
    return payload, files, related.omitted


def _files_asked_for(work: Work, review: Review) -> dict[str, str]:
    """Those from earlier responses, and those that mend the input if the last one was blocked."""
    last = review.responses[-1].opinion if review.responses else None
    blocked = last.corrections if last and last.result == "REVIEW_BLOCKED" else []
    targets = [each.target.strip("` ").removeprefix("./") for each in blocked]
    wanted = [*review.shown, *targets, *(target.partition(":")[0] for target in targets)]
    prefix = f"{work.snapshot.code}:"
    blobs = trees.read_blobs(work.repo, (prefix + path for path in wanted))
    found = {
        name.removeprefix(prefix): content.decode(errors="replace")
        for name, content in blobs.items()
        if b"\0" not in content
    }
    if blocked and not found.keys() - review.shown:
        problems = "; ".join(f"{each.target}: {each.problem}" for each in blocked)
        raise CannotShow(f"the reviewer was blocked by input that cannot be mended ({problems})")
    return found


def _rules(work: Work, paths: list[str]) -> tuple[str, list[str]]:
    """Instruction files come from the base, so that a change cannot write its own rules."""
    found = guidance(work.workspace.folder, paths, RULES_BYTES)
    parts, omitted, room = [found.text], list(found.omitted), RULES_BYTES
    prefix = f"{work.snapshot.base}:"
    blobs = trees.read_blobs(work.repo, (prefix + name for name in INSTRUCTION_FILES))
    for content, name in {text: name for name, text in blobs.items()}.items():
        if len(content) > room:
            omitted.append(name.removeprefix(prefix))
        else:
            parts.append(f"{name.removeprefix(prefix)}:\n{content.decode(errors='replace')}")
            room -= len(content)
    return "\n\n".join(filter(None, parts)), omitted


def _context(work: Work, review: Review, rules: str) -> Iterator[tuple[str, Any]]:
    task = work.task
    yield "requirement", f"{task.created.brief.kind}: {requirement_text(task.created.brief)}"
    yield "answers_from_the_user", [{"about": it.about, "answer": it.text} for it in task.notes]
    yield "project_rules", rules
    if review.stage == "code":
        yield "spec", task.documents.spec
        yield "plan", task.documents.plan
        coverage = task.implementation.coverage if task.implementation else []
        yield "coverage_claimed", {each.criterion: each.tests for each in coverage}
        yield "declared_test_changes", task.test_changes
    history = [
        {
            "response": response.number,
            "decisions": list(adjudications(response)),
            "verification": response.adjudication.verification,
        }
        for response in review.responses
        if response.adjudication
    ]
    yield "your_earlier_corrections", history
    if review.responses:
        last = review.responses[-1].opinion
        blocked = last.corrections if last and last.result == "REVIEW_BLOCKED" else []
        yield "unresolved", [f"{each.target}: {each.problem}" for each in blocked]


def _as_text(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    path = name.partition(" ")[2]
    return (f"{path}\n{text}" if path else text).strip("\n")


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
