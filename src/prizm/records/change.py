"""A task's change as a patch: what it landed, or what its workspace held after its last turn."""

from prizm.lifecycle.task import Task
from prizm.repo.git import git_bytes
from prizm.repo.repository import Repository

REPORTS = ("spec.md", "plan.md", "review-report.md", "test-report.md")


def patch_of(repo: Repository, task: Task, *flags: str) -> bytes:
    """Without the task's own reports, which are shown apart."""
    if task.landed and task.committed:
        old, new = f"{task.committed.commit}^", task.committed.commit
    elif task.snapshot:
        old, new = task.snapshot.base, task.snapshot.tree
    else:
        return b""
    left_out = [f":(exclude,literal){task.created.artifact_dir}/{name}" for name in REPORTS]
    # Larger files count as binary, which bounds what one file can add to the patch.
    settings = ("-c", "core.quotePath=false", "-c", "core.bigFileThreshold=16m")
    return git_bytes(
        repo.checkout,
        *(*settings, "diff-tree", "-r", "--find-renames", *flags, old, new, "--", *left_out),
        remedy="git may have pruned this change after its branch was deleted; see `git reflog`.",
    )
