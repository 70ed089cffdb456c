"""Creates a task: its identity, its branch's name and its artifacts' place."""

import os
import re
import unicodedata

from msgspec.structs import replace

from prizm.errors import PrizmError
from prizm.lifecycle import KIT
from prizm.lifecycle.events import FORMAT, Created, Goal
from prizm.lifecycle.replies import Brief, Kind
from prizm.records.journal import Journal
from prizm.records.redaction import redact
from prizm.records.status import read_statuses
from prizm.records.store import Store, TaskFolder
from prizm.repo.landing import LANDING_SUFFIX
from prizm.repo.repository import Repository
from prizm.runner.branch_workspace import require_clean
from prizm.runner.checkout_workspace import require_free
from prizm.runner.run import Run
from prizm.text import one_line

MAX_REQUIREMENT_BYTES = 8 * 2**20
TITLE_LENGTH = 72


def title_of(requirement: str) -> str:
    """Raises if the requirement is unusable."""
    if len(requirement.encode()) > MAX_REQUIREMENT_BYTES:
        raise PrizmError(
            f"The requirement is over the limit of {MAX_REQUIREMENT_BYTES >> 20} MiB.",
            remedy="commit the long material as a file, and name that file in the requirement.",
        )
    for line in requirement.splitlines():
        if title := one_line(redact(line[:1000]).lstrip("# "), TITLE_LENGTH):
            return title
    raise PrizmError(
        "The requirement is empty.", remedy='say what to do: `prizm run "add a --json flag"`.'
    )


def settle_base(run: Run, onto: str | None, *, continuing: bool = False) -> str:
    """The branch that the run's new tasks land on. Raises before anything is changed."""
    repo = run.repo
    base = repo.base_branch(onto)
    current = (repo.current_branch() or "").removesuffix(LANDING_SUFFIX)
    if not continuing:
        _refuse_a_tasks_branch(run.store, current)
    elif owner := _owner(run.store, current):
        return onto or Journal(run.store.folder(owner).journal).task.created.base_branch
    if run.mode == "branch":
        require_clean(repo, run.bookkeeping)
    repo.create_branch_if_new(base)
    return base


def _owner(store: Store, branch: str) -> str | None:
    """Inside a task's worktree, or after a kill in branch mode, the current branch is a task's."""
    return next((it.id for it in read_statuses(store) if it.branch == branch), None)


def _refuse_a_tasks_branch(store: Store, branch: str) -> None:
    if owner := _owner(store, branch):
        raise PrizmError(
            f"This folder is on `{branch}`, which holds the unfinished work of {owner}.",
            remedy=f"run `prizm resume {owner}`, or start from your own branch.",
        )


def create_task(
    run: Run,
    folder: TaskFolder,
    brief: Brief,
    base: str,
    *,
    quick: bool,
    model: str | None = None,
    source: str | None = None,
) -> Journal:
    draft = Created(FORMAT, "", brief, quick, run.mode, base, "", "", model, source)
    return recreate_task(run.repo, folder, draft)


def create_in_checkout(
    repo: Repository, description: str, kind: Kind, *, quick: bool, goal: Goal, adopts_edits: bool
) -> TaskFolder:
    """A task that is worked on in the user's own checkout, on their branch."""
    title, base, store = title_of(description), repo.base_branch(None), Store(repo)
    require_free(repo)
    _refuse_a_tasks_branch(store, base)
    folder = store.folder(store.allocate_id())
    brief = Brief(folder.path.name, kind, title, description.strip())
    draft = Created(FORMAT, "", brief, quick, "checkout", base, "", "")
    recreate_task(repo, folder, replace(draft, goal=goal, adopts_edits=adopts_edits))
    return folder


def recreate_task(repo: Repository, folder: TaskFolder, like: Created) -> Journal:
    """A task with a new identity, and names that no earlier one has taken."""
    brief, uid = like.brief, os.urandom(16).hex()
    slug = _slug(redact(brief.title))
    branch = (like.mode == "branch" and os.environ.get("DEV_BRANCH")) or f"dev/{brief.id}-{slug}"
    # git cannot have both `dev` and `dev/…`, and `dev` is a common name for a branch.
    if "/" in branch and repo.tip(branch.partition("/")[0]):
        branch = branch.replace("/", "-", 1)
    if repo.tip(branch):
        branch = f"{branch}-{uid[:6]}"
    number = re.sub(r"^[A-Za-z]+-", "", brief.id).lower()
    artifact_dir = f"{KIT}/{brief.kind}/{brief.id}"
    if brief.kind == "feature":
        artifact_dir = f"{KIT}/specs/{number}-{slug}"
    on_base = f"refs/heads/{like.base_branch}:{artifact_dir}"
    if repo.resolve(on_base) or (repo.checkout / artifact_dir).exists():
        artifact_dir = f"{artifact_dir}-{uid[:6]}"
    created = replace(like, format=FORMAT, uid=uid, branch=branch, artifact_dir=artifact_dir)
    return Journal.create(folder.journal, created)


def _slug(title: str) -> str:
    plain = "".join(c for c in unicodedata.normalize("NFKD", title) if not unicodedata.combining(c))
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:40].strip("-") or "task"
