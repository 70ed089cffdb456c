"""Puts a task's change on top of another tree."""

import os
import tempfile
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.repo import trees
from prizm.repo.git import complaint, records, run_git
from prizm.repo.repository import Repository


class Merged(Struct, frozen=True):
    # With conflict markers in `conflicts`, if there are any.
    tree: str
    conflicts: tuple[str, ...] = ()
    explanation: str = ""
    clean: bool = True


@lru_cache(maxsize=256)
def merge_code(repo: Repository, base: str, onto: str, change: str) -> Merged:
    """Apply the difference between the trees `base` and `change` to the tree `onto`."""
    if base == onto:
        return Merged(change)
    # Stand-in commits fix the merge base, which git before 2.40 cannot be told,
    # and keep it right after the user has rewritten the branch.
    root = trees.commit_tree(repo, base, [], "base")
    sides = [trees.commit_tree(repo, tree, [root], "side") for tree in (onto, change)]
    done = run_git(repo.checkout, "merge-tree", "--write-tree", "--name-only", "-z", *sides)
    if done.returncode not in (0, 1) or not done.stdout:
        raise PrizmError(f"`git merge-tree` failed: {complaint(done)}", remedy="run `git fsck`.")
    listing, _, messages = os.fsdecode(done.stdout).partition("\0\0")
    tree, *paths = listing.removesuffix("\0").split("\0")
    said = [
        text.strip() for text in records(messages) if text.endswith("\n") and "CONFLICT" in text
    ]
    explanation = "\n".join(said).replace(sides[0], "the base").replace(sides[1], "your change")
    return Merged(tree, tuple(dict.fromkeys(paths)), explanation, clean=done.returncode == 0)


def lacks(repo: Repository, branch: str, commit: str) -> bool:
    """Whether the commit's change is plainly missing. A squash or a rebase keeps it present."""
    tip, parent = repo.require_tip(branch), repo.resolve(f"{commit}^")
    if parent is None or tip == commit or repo.is_ancestor(commit, tip):
        return False
    base, onto, change = (trees.code_of(repo, each) for each in (parent, tip, commit))
    merged = merge_code(repo, base, onto, change)
    return merged.clean and merged.tree != onto


def with_merged_kit(repo: Repository, code: str, *, base: str, onto: str, change: str) -> str:
    """`code` with the `.prizmkit/` of `onto`, and the change's edits to it. Never conflicts."""
    kits = [trees.kit_of(repo, tree) for tree in (base, onto, change)]
    if kits[0] == kits[1]:
        return trees.with_kit(repo, code, kits[2])
    nothing = trees.empty_tree(repo)
    base_kit, onto_kit, changed_kit = (kit or nothing for kit in kits)
    landed = {each.path: each.new for each in trees.changes(repo, base_kit, onto_kit)}
    edits = {}
    for ours in trees.changes(repo, base_kit, changed_kit):
        theirs = landed.get(ours.path)
        if theirs is None:
            edits[ours.path] = ours.new
        elif ours.new and ours.new != theirs:
            old = ours.old.id if ours.old else ""
            texts = trees.read_blobs(repo, filter(None, (old, theirs.id, ours.new.id)))
            text = keep_both(repo, texts.get(old, b""), texts[theirs.id], texts[ours.new.id])
            edits[ours.path] = trees.Entry(ours.new.mode, trees.write_blob(repo, text))
    kit = trees.edit_tree(repo, onto_kit, edits)
    return trees.with_kit(repo, code, None if kit == nothing else kit)


def keep_both(repo: Repository, base: bytes, first: bytes, second: bytes) -> bytes:
    """Merge two edits of a line-based doc, keeping the lines of both where they collide."""
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("first", "base", "second")]
        for path, content in zip(paths, (first, base, second), strict=True):
            path.write_bytes(content)
        done = run_git(repo.checkout, "merge-file", "--union", "--stdout", *map(str, paths))
    return done.stdout if done.returncode == 0 else second
