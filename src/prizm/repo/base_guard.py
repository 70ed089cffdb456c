"""Keeps a turn from moving the base, as an agent does that "merges its work"."""

import os
import re
import shlex

from prizm.files import write_atomically
from prizm.repo.push_block import MARK, TRANSPORT
from prizm.repo.worktree import Worktree

# git takes all its hooks from one folder, so ours must hand on to the project's.
PROJECTS_HOOK = """\
#!/bin/sh
own=$(unset GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT; git rev-parse --git-path "hooks/${0##*/}")
[ ! -x "$own" ] || exec "$own" "$@"
"""
HANDED_ON = (
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "post-checkout",
    "post-merge",
    "pre-push",
)
# A merge writes ORIG_HEAD before it touches any file, so the user's checkout stays as it was.
GUARD = """\
#!/bin/sh
[ "$1" = prepared ] || exit 0
base={ref}
while read -r _ new ref; do
  case $ref in
    "$base") [ "$new" != "$(git rev-parse "$base")" ] ;;
    ORIG_HEAD) [ "$(git symbolic-ref --quiet HEAD)" = "$base" ] ;;
    *) false ;;
  esac || continue
  echo "Only Prizm lands work on this branch. Leave your changes in the files." >&2
  exit 1
done
"""
# Packing refs looks like deleting the base, and a push to this repository runs no hook of ours.
CONFIG = """\
[core]
hooksPath = {hooks}
[gc]
packRefs = false
[url "{transport}::"]
pushInsteadOf = .
pushInsteadOf = {checkout}
[protocol "{transport}"]
allow = never
"""


def base_guard(worktree: Worktree, base: str) -> list[tuple[str, str]]:
    """Git settings that hold in each worktree of this repository, and in no other repository."""
    folder, repo = worktree.git_dir / MARK, worktree.repo
    contents = dict.fromkeys(HANDED_ON, PROJECTS_HOOK) | {
        "reference-transaction": GUARD.format(ref=shlex.quote(f"refs/heads/{base}")),
        "config": CONFIG.format(
            hooks=_quoted(str(folder)), checkout=_quoted(str(repo.checkout)), transport=TRANSPORT
        ),
    }
    for name, text in contents.items():
        path = folder / name
        if not os.access(path, os.X_OK) or path.read_bytes() != os.fsencode(text):
            write_atomically(path, os.fsencode(text))
            path.chmod(0o755)
    pattern = re.sub(r"([\\*?\[])", r"\\\1", str(repo.common_dir.resolve()))
    git_dirs = (pattern, f"{pattern}/worktrees/*")
    return [(f"includeIf.gitdir:{it}.path", str(folder / "config")) for it in git_dirs]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
