"""Reads, compares and builds git trees, without touching any work tree or real index.

Objects never change, so answers are cached. Pass hashes, never names that can move.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.lifecycle import KIT
from prizm.repo.git import git, records
from prizm.repo.objects import look_up
from prizm.repo.repository import Repository

SUBMODULE_MODE = "160000"


class Entry(Struct, frozen=True):
    mode: str
    id: str


class Change(Struct, frozen=True):
    path: str
    old: Entry | None
    new: Entry | None
    renamed_from: str | None = None

    @property
    def state(self) -> str:
        if self.renamed_from:
            return "renamed"
        return "added" if self.old is None else "deleted" if self.new is None else "modified"


def _top_level(repo: Repository, tree: str) -> dict[str, str]:
    """Each name with its line for `git mktree`."""
    found = look_up(repo.checkout, tree_of(repo, tree), with_content=True)
    assert found
    entry = rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % (len(found.id) // 2)
    lines = {}
    for mode, name, digest in re.findall(entry, found.content):
        kind = {"40000": "tree", SUBMODULE_MODE: "commit"}.get(mode.decode(), "blob")
        lines[os.fsdecode(name)] = f"{mode.decode()} {kind} {digest.hex()}\t{os.fsdecode(name)}"
    return lines


@lru_cache(maxsize=256)
def tree_of(repo: Repository, commit: str) -> str:
    if tree := repo.resolve(f"{commit}^{{tree}}"):
        return tree
    raise PrizmError(f"git no longer has {commit}.", remedy="run `git fsck`.")


def kit_of(repo: Repository, tree: str) -> str | None:
    found = look_up(repo.checkout, f"{tree}:{KIT}")
    return found.id if found and found.kind == "tree" else None


@lru_cache(maxsize=256)
def with_kit(repo: Repository, tree: str, kit: str | None) -> str:
    if kit == kit_of(repo, tree):
        return tree_of(repo, tree)
    lines = [line for name, line in _top_level(repo, tree).items() if name != KIT]
    if kit:
        lines.append(f"040000 tree {kit}\t{KIT}")
    return _make_tree(repo, "".join(f"{line}\0" for line in lines))


@lru_cache(maxsize=64)
def _make_tree(repo: Repository, listing: str) -> str:
    return repo.git("mktree", "-z", stdin=listing)


def code_of(repo: Repository, tree: str) -> str:
    """The tree (or a commit's tree) without `.prizmkit/`."""
    return with_kit(repo, tree, None)


def empty_tree(repo: Repository) -> str:
    return _make_tree(repo, "")


def changes(repo: Repository, old: str, new: str, *, renames: bool = False) -> tuple[Change, ...]:
    found = () if old == new else _changes(repo, tree_of(repo, old), tree_of(repo, new), False)
    if renames and any(each.new is None for each in found):
        return _changes(repo, old, new, True)
    return found


@lru_cache(maxsize=128)
def _changes(repo: Repository, old: str, new: str, renames: bool) -> tuple[Change, ...]:
    detection = "--find-renames" if renames else "--no-renames"
    output = repo.git("diff-tree", "-r", "-z", "--ignore-submodules=none", detection, old, new)
    fields = iter(records(output))
    found = []
    for header in fields:
        old_mode, new_mode, old_id, new_id, status = header.lstrip(":").split()
        source = next(fields) if status.startswith("R") else None
        found.append(
            Change(
                next(fields),
                Entry(old_mode, old_id) if int(old_mode) else None,
                Entry(new_mode, new_id) if int(new_mode) else None,
                source,
            )
        )
    return tuple(found)


def changed_paths(repo: Repository, old: str, new: str) -> list[str]:
    return [change.path for change in changes(repo, old, new)]


def edit_tree(repo: Repository, tree: str, edits: Mapping[str, Entry | None]) -> str:
    """`tree` with these paths set, or removed where the entry is None."""
    listing = index_info(edits, len(tree))
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git(repo.checkout, "read-tree", tree, env=env)
        git(repo.checkout, "update-index", "-z", "--index-info", stdin=listing, env=env)
        return git(repo.checkout, "write-tree", env=env)


def index_info(edits: Mapping[str, Entry | None], hash_length: int) -> str:
    """Input for `git update-index -z --index-info`."""
    gone = Entry("0", "0" * hash_length)
    removals_first = sorted(edits.items(), key=lambda edit: edit[1] is not None)
    return "".join(
        f"{(entry or gone).mode} {(entry or gone).id}\t{path}\0" for path, entry in removals_first
    )


def commit_tree(repo: Repository, tree: str, parents: Iterable[str], message: str) -> str:
    """A commit for Prizm's own use: no hooks, no signing."""
    flags = [flag for parent in dict.fromkeys(parents) for flag in ("-p", parent)]
    return repo.git("commit-tree", "--no-gpg-sign", *flags, tree, stdin=message)


def read_blobs(repo: Repository, names: Iterable[str]) -> dict[str, bytes]:
    """Contents by name, which is a hash or `TREE:path`. Whatever is not a file is left out."""
    # git reads one name per line, and gives up at a relative path.
    names = [name for name in dict.fromkeys(names) if not re.search(r"[\0\n]|:\.\.?/", name)]
    found = ((name, look_up(repo.checkout, name, with_content=True)) for name in names)
    return {name: each.content for name, each in found if each and each.kind == "blob"}


def blob_sizes(repo: Repository, ids: Iterable[str]) -> dict[str, int]:
    found = (look_up(repo.checkout, each) for each in ids)
    return {each.id: each.size for each in found if each and each.kind == "blob"}


def write_blob(repo: Repository, content: bytes) -> str:
    return repo.git("hash-object", "-w", "--stdin", stdin=os.fsdecode(content))
