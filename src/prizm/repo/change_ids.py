"""Names a change in a way that a clean rebase keeps."""

import re
from hashlib import sha256

from prizm.repo.git import git_bytes
from prizm.repo.repository import Repository


def change_id(repo: Repository, old_tree: str, new_tree: str) -> str:
    """Unlike `git patch-id`, it tells indentation apart. Receipts hold it, so it cannot change.

    One line of context fixes where each edit sits, and git merges cleanly only if that line is
    untouched. Every setting that could shape the patch is spelled out.
    """
    settings = ("-c", "core.quotePath=true", "-c", "diff.suppressBlankEmpty=false")
    flags = ("-r", "--patch", "--text", "--no-renames", "--ignore-submodules=none")
    algorithm = ("--diff-algorithm=myers", "--no-indent-heuristic")
    patch = git_bytes(
        repo.checkout,
        *(*settings, "diff-tree", *flags, *algorithm, old_tree, new_tree),
        env={"GIT_DIFF_OPTS": "--unified=1"},
    )
    return sha256(re.sub(rb"(?m)^(?:index |@@ ).*\n", b"", patch)).hexdigest()[:32]
