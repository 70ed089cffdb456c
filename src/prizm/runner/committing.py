"""Makes a task's one commit with the user's hooks and signing, and lands it."""

import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from prizm.errors import PrizmError, Stopped
from prizm.gates.artifacts import clean_commit
from prizm.gates.benches import Bench
from prizm.lifecycle.events import (
    AnyEvent,
    BaseMoved,
    CleanedUp,
    Committed,
    Landed,
    Observed,
    Prepared,
    Rebased,
    Reformatted,
    TurnFinished,
)
from prizm.processes import jobs
from prizm.records.message import commit_message, receipt_of
from prizm.records.redaction import redact_logs
from prizm.repo import landing, trees
from prizm.repo.git import run_git
from prizm.repo.merging import with_merged_kit
from prizm.repo.repository import Repository
from prizm.repo.snapshots import snapshot_of
from prizm.runner.queue import Place
from prizm.runner.testing import move_onto_tip
from prizm.runner.turns import reviewer_folder
from prizm.runner.work import Work
from prizm.runner.workspace import Workspace
from prizm.text import tail


def commit(work: Work) -> None:
    task, repo = work.task, work.repo
    place = _wait_to_be_first(work)
    if place is None:
        work.record(BaseMoved())
        return
    if work.workspace.in_place:
        move_onto_tip(work, place)
    if work.observe(with_final_reports=True):
        return
    snapshot = work.snapshot
    tree = with_merged_kit(
        repo, place.merged.tree, base=snapshot.base, onto=place.tip, change=snapshot.tree
    )
    message = commit_message(task, receipt_of(repo, task, place.tip))
    tree, message, note = clean_commit(repo, place.tip, tree, message, work.run.config.guards)
    work.note(note)
    work.show("committing")
    hooks = landing.hooks_folder(repo)
    needs_setup = landing.has_commit_hooks(hooks)
    with work.workspace.lease(
        tree, place.tip, work.run.should_stop, with_setup=needs_setup
    ) as bench:
        made, tree = _commit_on(work, bench, place.tip, tree, message, hooks)
    code = trees.code_of(repo, tree)
    if code != place.merged.tree:
        rewritten = trees.changed_paths(repo, place.merged.tree, code)
        work.record(Reformatted(snapshot_of(repo, place.tip, tree), rewritten))
    else:
        assert made
        work.record(Committed(made, code, trees.changed_paths(repo, place.tip, tree), message))


def _wait_to_be_first(work: Work) -> Place | None:
    """None as soon as the task would land another tree than the one that was checked."""
    while not work.run.should_stop():
        place = work.queue.place(work.task.id, work.snapshot)
        if not place.merged.clean or place.merged.tree != work.task.checks[-1].tree:
            return None
        if place.first:
            return place
        work.show("waiting for the tasks ahead in the queue")
        work.queue.wait_for_change(place)
    raise Stopped


def _commit_on(
    work: Work, bench: Bench, parent: str, tree: str, message: str, hooks: Path
) -> tuple[str | None, str]:
    """Returns the commit and its tree, or no commit and the tree that a hook rewrote it to."""
    worktree, repo = bench.worktree, work.repo
    # Hooks often read the branch's name, so HEAD must not be detached.
    ref = f"refs/heads/{work.task.created.branch}{landing.LANDING_SUFFIX}"
    head_before = (worktree.git_dir / "HEAD").read_text().strip()
    index = work.folder.path / "commit-index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    shutil.copy2(worktree.git_dir / "index", index)
    # Maintenance would start in the background, only to be ended with the job.
    settings = ["-c", f"core.hooksPath={hooks}", "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    job = jobs.Job(
        argv=["git", *settings, "commit", "--quiet", "--cleanup=whitespace", "--file=-"],
        cwd=worktree.folder,
        env=bench.lane.environment() | {"GIT_INDEX_FILE": str(index)},
        stdin=message.encode(),
        timeout=work.run.config.checks.timeout,
        merge_stderr=True,
        locks=bench.locks,
    )
    worktree.git("update-ref", ref, parent)
    worktree.git("symbolic-ref", "HEAD", ref)
    try:
        worktree.git("read-tree", "--reset", tree, index=index)
        # A formatter that refuses after tidying only Prizm's reports gets a second try.
        for _ in range(2):
            done = jobs.run(job, work.folder.path / "commit", work.run.should_stop)
            redact_logs(done.folder)
            if done.exit.ending == "stopped":
                raise Stopped
            names = worktree.git("rev-parse", ref, f"{ref}^{{tree}}", f"{ref}^@")
            made, made_tree, *parents = names.split()
            if made != parent:
                return _only_commit(made, parents, parent), made_tree
            rewritten = _with_files_as_they_are(
                bench, index, trees.changed_paths(repo, parent, tree)
            )
            if rewritten == tree:
                break
            if trees.code_of(repo, rewritten) != trees.code_of(repo, tree):
                return None, rewritten
            tree = rewritten
    finally:
        (worktree.git_dir / "HEAD").write_text(f"{head_before}\n")
        run_git(repo.checkout, "update-ref", "-d", ref)
    how = "timed out" if done.exit.ending == "timeout" else "was refused"
    raise PrizmError(
        f"`git commit` {how}, by a hook or in signing:\n{tail(done.stdout_tail(), 2000)}",
        remedy=f'put that right, or pass it to the agent with `prizm answer {work.task.id} "…"`.',
    )


def _only_commit(made: str, parents: list[str], expected: str) -> str:
    if parents != [expected]:
        raise PrizmError(
            "A hook made commits of its own, and a task lands as exactly one.",
            remedy="turn that hook off for Prizm's commits.",
        )
    return made


def _with_files_as_they_are(bench: Bench, index: Path, paths: list[str]) -> str:
    listing = "".join(f"{path}\0" for path in paths)
    updating = ("update-index", "--add", "--remove", "-z", "--stdin")
    bench.worktree.git(*updating, stdin=listing, index=index)
    return bench.worktree.git("write-tree", index=index)


def fast_forward(work: Work) -> None:
    assert work.task.committed
    # Together, so that no other entry sees the base moved and this one still ahead of it.
    with work.queue.changed:
        moved = work.workspace.land(work.task.committed.commit)
        if moved:
            work.queue.leave(work.task.id)
    work.record(_landed(work) if moved else BaseMoved())
    with work.run.changed:
        work.run.changed.notify_all()


def landed_before_restart(work: Work) -> bool:
    committed = work.task.committed
    tip = work.repo.require_tip(work.queue.branch)
    if committed is None or not work.repo.is_ancestor(committed.commit, tip):
        return False
    work.record(_landed(work))
    return True


def _landed(work: Work) -> Landed:
    uncommitted = landing.uncommitted_paths(work.repo.checkout, untracked="normal")
    own = (*work.run.bookkeeping, ".prizmkit/")
    return Landed([path for path in uncommitted if not path.startswith(own)][:100])


def edited_by_agent(repo: Repository, history: list[AnyEvent]) -> list[str]:
    """For a task that adopted the user's change: the files that its turns then changed."""
    edited: set[str] = set()
    states = [it for it in history if isinstance(it, Prepared | Observed | Rebased | TurnFinished)]
    for before, after in pairwise(states):
        if isinstance(after, TurnFinished):
            edited.update(trees.changed_paths(repo, before.snapshot.code, after.snapshot.code))
    return sorted(edited)


def clean_up(work: Work) -> None:
    # Where the agent edited a change of the user's, only the branch has it as they wrote it.
    keep_branch = not work.task.landed and bool(edited_by_agent(work.repo, work.journal.events))
    for note in tidy_up(work.workspace, keep_branch=keep_branch):
        work.note(note)
    work.record(CleanedUp())


def tidy_up(workspace: Workspace, *, keep_branch: bool = False) -> Iterator[str]:
    """Removes a landed task's workspace and branch, and yields what the user should know."""
    task = workspace.task
    assert task.snapshot
    workspace.local_docs.merge_back()
    if not task.landed:
        workspace.write_final_reports()
    # Marked first, because a removal that was cut short looks like an edit.
    removing = workspace.scratch / "removing"
    if not removing.exists() and workspace.is_entered():
        if workspace.snapshot().code != task.snapshot.code:
            (workspace.scratch / "edited-late").touch()
        removing.touch()
    workspace.remove()
    if (workspace.scratch / "edited-late").exists():
        yield f"edits made after the commit are kept on {task.created.branch}"
    elif not keep_branch:
        workspace.delete_branch()
    reviewers = reviewer_folder(workspace.repo, task)
    shutil.rmtree(reviewers, ignore_errors=True)
    if reviewers.exists():
        yield "the reviewer's temporary folder could not be removed"
    workspace.snapshots.forget_index()
