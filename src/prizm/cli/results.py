"""What the commands for a single task read at its start, and print at its end."""

import sys

from prizm.records.journal import Journal
from prizm.records.preview import commit_preview
from prizm.records.review_report import review_report
from prizm.records.store import TaskFolder
from prizm.records.test_report import describe_run
from prizm.runner.committing import edited_by_agent
from prizm.runner.creation import MAX_REQUIREMENT_BYTES
from prizm.runner.run import Run
from prizm.text import listed


def read_requirement(argument: str) -> str:
    if argument == "-":
        written = sys.stdin.buffer.read(MAX_REQUIREMENT_BYTES + 1)
    else:
        written = argument.encode(errors="replace")
    return written.decode("utf-8-sig", errors="replace")


def closing_words(run: Run, folder: TaskFolder) -> str | None:
    """The commit's preview, or the outcome of work on the user's own change."""
    journal = Journal(folder.journal)
    task = journal.task
    if task.created.goal == "commit":
        return commit_preview(run.repo, task) if task.stage == "commit" else None
    if not task.cleaned_up:
        return None
    # It makes no commit, so once told it is no task to list.
    with folder.claimed():
        run.store.move_to_archive(folder)
    lines = [review_report(task.review("code"))] if task.created.goal == "review" else []
    lines += [f"Checks: {describe_run(it)}" for each in task.checks[-1:] for it in each.runs]
    if edited := edited_by_agent(run.repo, journal.events):
        lines.append(f"The agent edited {listed(edited, 50)}.")
        lines.append(f"Your change as it was is in the history of {task.created.branch}.")
    else:
        lines.append("The agent edited nothing.")
    return "\n".join([*lines, "Nothing was committed."])
