"""What a person sees before allowing a commit, and after it has landed."""

from prizm.lifecycle.task import Task
from prizm.records.message import commit_message
from prizm.records.review_report import assurance
from prizm.records.test_report import describe_run
from prizm.repo import trees
from prizm.repo.repository import Repository

MAX_FILES = 200


def commit_preview(repo: Repository, task: Task) -> str:
    assert task.snapshot
    changes = trees.changes(repo, task.snapshot.base, task.snapshot.tree, renames=True)
    files = [f"  {each.state:<8} {each.path}" for each in changes[:MAX_FILES]]
    if len(changes) > MAX_FILES:
        files.append(f"  and {len(changes) - MAX_FILES} more")
    message = task.committed.message if task.committed else commit_message(task)
    runs = [describe_run(run) for run in task.checks[-1].runs] or ["none ran"]
    return "\n".join(
        [
            "Message:",
            *(f"  {line}".rstrip() for line in message.splitlines()),
            "Files:",
            *files,
            *(f"Checks: {run}" for run in runs),
            f"Independent review: {assurance(task.review('code'))}",
        ]
    )
