"""Keeps the files that are rendered from a journal in step with it."""

from pathlib import Path

import msgspec

from prizm.clock import clock_time
from prizm.files import write_atomically
from prizm.lifecycle import KIT
from prizm.lifecycle.rules import completed_stages, last_result
from prizm.lifecycle.task import CONVERSATION, Task
from prizm.records.journal import Journal
from prizm.records.plan_record import plan_with_record
from prizm.records.review_report import review_report
from prizm.records.status import SUMMARY_FILE, Status, Summary
from prizm.records.store import TaskFolder
from prizm.records.test_report import test_report
from prizm.records.workflow_state import workflow_state
from prizm.repo.repository import Repository


def workspace_folder(repo: Repository, task: Task) -> Path:
    if task.created.mode != "worktree":
        return repo.checkout
    return repo.worktrees / f"{task.id}-{task.created.uid[:6]}"


def status_of(repo: Repository, task: Task) -> Status:
    brief = task.created.brief
    status = Status(
        id=brief.id,
        kind=brief.kind,
        title=brief.title,
        status="running" if task.agent else "pending",
        stage=task.stage,
        result=last_result(task),
        source=task.created.source,
        branch=task.created.branch,
        worker=task.worker,
        turns=task.turns,
        cost_usd=round(task.usage.cost_usd, 6),
        input_tokens=task.usage.input_tokens,
        output_tokens=task.usage.output_tokens,
    )
    if not task.cleaned_up:
        workspace = workspace_folder(repo, task)
        status.workspace = str(workspace)
        status.artifacts = str(workspace / task.created.artifact_dir)
    if (review := task.review("code")).phase == "passed":
        status.independently_checked = review.independently_checked
        status.downgrade_reason = review.downgrade.reason if review.downgrade else None
    status.in_conversation = task.agent == CONVERSATION
    if task.cleaned_up and not task.landed:
        status.status, status.stage = "completed", completed_stages(task)[-1]
    elif task.landed and task.committed:
        status.status, status.commit = "completed", task.committed.commit
    elif halt := task.halt:
        status.status, status.stage, status.result = halt.status, halt.stage, halt.result
        status.reason, status.next = halt.cause, halt.remedy
        if task.attended:
            status.status, status.reason = "pending", "It has your reply."
            status.next = f"run `prizm resume {task.id}`."
    elif task.limited_until:
        status.reason = f"Waiting for a usage limit, until {clock_time(task.limited_until)}."
    elif status.in_conversation:
        status.next = f"have its conversation run `prizm next {task.id}`."
    if status.in_conversation and status.next:
        status.next = status.next.replace("`prizm resume ", "`prizm next ")
    return status


def artifacts_of(task: Task) -> dict[str, str]:
    texts = {
        "spec.md": task.documents.spec,
        "plan.md": plan_with_record(task),
        "review-report.md": review_report(task.reviews["code"]) if "code" in task.reviews else "",
        "test-report.md": test_report(task),
    }
    return {name: text for name, text in texts.items() if text}


class Views:
    def __init__(self, repo: Repository, folder: TaskFolder, journal: Journal) -> None:
        self.repo = repo
        self.folder = folder
        self.journal = journal
        self.written: dict[Path, bytes] = {}

    def refresh(self) -> None:
        task = self.journal.task
        summary = Summary(self.journal.size, status_of(self.repo, task))
        self._write(self.folder.path / SUMMARY_FILE, msgspec.json.encode(summary))
        self.folder.artifacts.mkdir(exist_ok=True)
        for name, text in artifacts_of(task).items():
            self._write(self.folder.artifacts / name, text.encode())
        state = self.repo.checkout / KIT / "state"
        if not state.exists():
            # The state changes after the commit, so it must never show up as the user's own edit.
            self._write(state / ".gitignore", b"*\n")
        self._write(
            state / "workflows" / f"{Path(task.created.artifact_dir).name}.json",
            msgspec.json.format(msgspec.json.encode(workflow_state(task))) + b"\n",
        )

    def _write(self, path: Path, content: bytes) -> None:
        if self.written.get(path) != content:
            write_atomically(path, content)
            self.written[path] = content
