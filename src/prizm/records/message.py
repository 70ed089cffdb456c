"""The message of a task's commit."""

import re
import textwrap

from prizm.lifecycle.task import Task
from prizm.text import one_line

WIDTH = 72
MAX_SUMMARY = 1200
TYPES = {"feature": "feat", "bugfix": "fix", "refactor": "refactor"}
_CONVENTIONAL = re.compile(
    r"(feat|fix|refactor|perf|docs|test|build|ci|chore|style|revert)(\([\w./ -]+\))?!?: \S.*"
)


def commit_message(task: Task) -> str:
    assert task.implementation
    # An agent's summary must not pass for a trailer, wherever a line happens to break.
    summary = re.sub(r"(?i)\b(Prizm-[\w-]+):", r"\1", task.implementation.summary)
    body = textwrap.fill(one_line(summary, MAX_SUMMARY), WIDTH, break_on_hyphens=False)
    return "\n\n".join(filter(None, [_subject(task), body, f"Prizm-Task: {task.id}\n"]))


def _subject(task: Task) -> str:
    assert task.implementation
    title = one_line(task.created.brief.title).rstrip(".")
    for offered in (one_line(task.implementation.commit_subject), title):
        if len(offered) <= WIDTH and _CONVENTIONAL.fullmatch(offered):
            return offered
    if re.match(r"[A-Z][a-z]*\b", title):
        title = title[0].lower() + title[1:]
    return one_line(f"{TYPES[task.created.brief.kind]}: {title}", WIDTH)
