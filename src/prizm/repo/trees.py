"""Reads, compares and builds git trees, without touching any work tree or real index.

Objects never change, so answers are cached. Pass hashes, never names that can move.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from prizm.lifecycle import KIT
from prizm.repo.git import git, git_bytes, records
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


@lru_cache(maxsize=64)
def _top_level(repo: Repository, tree: str) -> dict[str, str]:
    lines = records(repo.git("ls-tree", "-z", tree))
    return {line.partition("\t")[2]: line for line in lines}


@lru_cache(maxsize=64)
def tree_of(repo: Repository, commit: str) -> str:
    return repo.git("rev-parse", f"{commit}^{{tree}}")


def kit_of(repo: Repository, tree: str) -> str | None:
    line = _top_level(repo, tree).get(KIT)
    return line.split()[2] if line and line.split()[1] == "tree" else None


def with_kit(repo: Repository, tree: str, kit: str | None) -> str:
    lines = [line for name, line in _top_level(repo, tree).items() if name != KIT]
    if kit:
        lines.append(f"040000 tree {kit}\t{KIT}")
    elif (line := _top_level(repo, tree).get(KIT)) and not kit_of(repo, tree):
        lines.append(line)
    return _make_tree(repo, "".join(f"{line}\0" for line in lines))


@lru_cache(maxsize=64)
def _make_tree(repo: Repository, listing: str) -> str:
    return repo.git("mktree", "-z", stdin=listing)


def code_of(repo: Repository, tree: str) -> str:
    """The tree (or a commit's tree) without `.prizmkit/`."""
    return with_kit(repo, tree, None)


def empty_tree(repo: Repository) -> str:
    return _make_tree(repo, "")


@lru_cache(maxsize=64)
def changes(repo: Repository, old: str, new: str, *, renames: bool = False) -> tuple[Change, ...]:
    if old == new:
        return ()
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
    # git reads one name per line, and gives up on all of them at a relative path.
    names = [name for name in dict.fromkeys(names) if not re.search(r"[\0\n]|:\.\.?/", name)]
    if not names:
        return {}
    request = os.fsencode("".join(f"{name}\n" for name in names))
    output = git_bytes(repo.checkout, "cat-file", "--batch", stdin=request)
    found, position = {}, 0
    for name in names:
        header_end = output.index(b"\n", position)
        *_, kind, size = output[position:header_end].split()
        position = header_end + 1
        if size.isdigit():
            if kind == b"blob":
                found[name] = output[position : position + int(size)]
            position += int(size) + 1
    return found


def blob_sizes(repo: Repository, ids: Iterable[str]) -> dict[str, int]:
    request = "".join(f"{each}\n" for each in ids)
    lines = repo.git("cat-file", "--batch-check", stdin=request).splitlines() if request else []
    return {fields[0]: int(fields[2]) for fields in map(str.split, lines) if fields[1] == "blob"}


def write_blob(repo: Repository, content: bytes) -> str:
    return repo.git("hash-object", "-w", "--stdin", stdin=os.fsdecode(content))
