"""The message of a task's commit."""

import re
import textwrap

from prizm.lifecycle.rules import commit_authority
from prizm.lifecycle.task import Task
from prizm.records import receipt
from prizm.records.redaction import redact
from prizm.repo import trees
from prizm.repo.change_ids import change_id
from prizm.repo.repository import Repository
from prizm.text import listed, one_line

WIDTH = 72
MAX_SUMMARY = 1200
MAX_REASON = 300
TYPES = {"feature": "feat", "bugfix": "fix", "refactor": "refactor"}
_CONVENTIONAL = re.compile(
    r"(feat|fix|refactor|perf|docs|test|build|ci|chore|style|revert)(\([\w./ -]+\))?!?: \S.*"
)


def commit_message(task: Task, proof: receipt.Receipt | None = None) -> str:
    """A preview has no receipt yet, since that names who allowed the commit."""
    assert task.implementation
    # An agent's summary must not pass for a trailer, wherever a line happens to break.
    summary = re.sub(r"(?i)\b(Prizm-[\w-]+):", r"\1", task.implementation.summary)
    # Words stay whole, or no scan would recognise a long credential.
    body = textwrap.fill(
        one_line(summary, MAX_SUMMARY), WIDTH, break_on_hyphens=False, break_long_words=False
    )
    trailers = receipt.as_trailers(proof) if proof else f"Prizm-Task: {task.id}\n"
    return "\n\n".join(filter(None, [_subject(task), body, trailers]))


def receipt_of(repo: Repository, task: Task, parent: str) -> receipt.Receipt:
    checked, base = task.checks[-1], trees.code_of(repo, parent)
    return receipt.Receipt(
        version=receipt.VERSION,
        tree=checked.tree,
        base=base,
        change=change_id(repo, base, checked.tree),
        in_place=task.created.mode == "branch",
        task=task.id,
        agent=receipt.Worker(
            task.agent, task.turns, round(task.usage.cost_usd, 4), task.model or ""
        ),
        checks=[
            receipt.CheckResult(
                it.name, it.outcome, it.command, it.cwd, it.counts, listed(it.flaky)
            )
            for it in checked.runs
        ],
        reviews=[
            receipt.ReviewResult(
                stage,
                len(review.rounds),
                len(review.responses),
                review.independently_checked,
                one_line(review.downgrade.reason, MAX_REASON) if review.downgrade else "",
            )
            for stage in ("plan", "code")
            if (review := task.reviews.get(stage))
        ],
        test_changes=[
            receipt.DeclaredTestChange(path, one_line(reason, MAX_REASON))
            for path, reason in task.test_changes.items()
        ],
        authority=_permissions(task),
    )


def _permissions(task: Task) -> list[receipt.Permission]:
    current = {
        kind: by
        for (kind, subject), by in task.approvals.items()
        if subject == (task.plan if kind == "plan" else task.change)
    }
    authority = commit_authority(task)
    assert authority
    given = {"commit": authority, **current}
    return [receipt.Permission(kind, by.mode, by.owner) for kind, by in given.items()]


def _subject(task: Task) -> str:
    assert task.implementation
    title = one_line(redact(task.created.brief.title)).rstrip(".")
    for offered in (one_line(task.implementation.commit_subject), title):
        if len(offered) <= WIDTH and _CONVENTIONAL.fullmatch(offered):
            return offered
    if re.match(r"[A-Z][a-z]*\b", title):
        title = title[0].lower() + title[1:]
    return one_line(f"{TYPES[task.created.brief.kind]}: {title}", WIDTH)
