"""Compares commits with their receipts, using nothing but the repository."""

import re
from typing import Literal

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.records.receipt import Receipt, Unreadable, read_receipt
from prizm.repo import trees
from prizm.repo.change_ids import change_id
from prizm.repo.git import ask_git, git_bytes
from prizm.repo.repository import Repository
from prizm.text import listed

Fit = Literal["fits", "rebased", "does_not_fit", "none"]


class Verified(Struct, frozen=True):
    commit: str
    subject: str
    result: Fit
    reason: str | None
    receipt: Receipt | None


def commits_of(repo: Repository, revisions: str) -> list[str]:
    """One commit, or those of a range, oldest first."""
    is_range = ".." in revisions
    asking = ("rev-list", "--reverse", "--topo-order") if is_range else ("rev-list", "--no-walk")
    found = ask_git(repo.checkout, *asking, "--end-of-options", revisions, "--")
    if found is None or not (found or is_range):
        raise PrizmError(
            f"`{revisions}` names no commit or range here.",
            remedy="give one such as HEAD or origin/main..HEAD. In CI, fetch the whole history.",
        )
    return found.split()


def verify_commit(repo: Repository, commit: str) -> Verified:
    # The object itself, which no log setting reformats and which names even unfetched parents.
    content = git_bytes(repo.checkout, "cat-file", "commit", commit).decode(errors="replace")
    header, _, message = content.partition("\n\n")
    subject = message.partition("\n")[0]
    try:
        receipt = read_receipt(message)
    except Unreadable as why:
        return Verified(commit, subject, "does_not_fit", str(why), None)
    if receipt is None:
        return Verified(commit, subject, "none", None, None)
    parents = re.findall(r"(?m)^parent (\w+)$", header)
    return Verified(commit, subject, *_compare(repo, receipt, commit, parents), receipt)


def _compare(
    repo: Repository, receipt: Receipt, commit: str, parents: list[str]
) -> tuple[Fit, str | None]:
    if len(parents) != 1:
        return "does_not_fit", f"it has {len(parents)} parents, and a task's commit has one"
    tree = trees.code_of(repo, commit)
    if not _exists(repo, parents[0]):
        if tree == receipt.tree:
            return "fits", "its parent is not fetched, so only its tree was compared"
        return "does_not_fit", "its tree was not the one checked; fetch its parent to tell a rebase"
    base = trees.code_of(repo, parents[0])
    if (tree, base) == (receipt.tree, receipt.base):
        return "fits", None
    if base != receipt.base and change_id(repo, base, tree) == receipt.change:
        return "rebased", "the same change, on a base that it was not checked on"
    if tree == receipt.tree:
        return "does_not_fit", "its change is not the one that was reviewed, as after a squash"
    reason = "its content is not what was checked"
    if base == receipt.base and _exists(repo, receipt.tree):
        reason += f" (it differs in {listed(trees.changed_paths(repo, receipt.tree, tree))})"
    return "does_not_fit", reason


def _exists(repo: Repository, name: str) -> bool:
    return ask_git(repo.checkout, "cat-file", "-e", f"{name}^{{tree}}") is not None
