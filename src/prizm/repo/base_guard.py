"""Keeps a turn from committing to the base, as an agent does that "merges its work"."""

import os
import re
import shlex

from prizm.files import write_atomically
from prizm.repo.push_block import MARK
from prizm.repo.worktree import Worktree

HOOK = """\
#!/bin/sh
[ "$1" = prepared ] || exit 0
while read -r old new ref; do
  if [ "$ref" = {ref} ] && [ "$old" != "$new" ]; then
    echo "Only Prizm lands work on this branch. Leave your changes in the files." >&2
    exit 1
  fi
done
"""


def base_guard(worktree: Worktree, base: str) -> tuple[str, str]:
    """A git setting that holds only in this worktree, and only while it is on the base."""
    folder = worktree.git_dir / MARK
    hook = folder / "reference-transaction"
    contents = {
        hook: HOOK.format(ref=shlex.quote(f"refs/heads/{base}")),
        folder / "here": f"[includeIf {_quoted(f'onbranch:{base}')}]\npath = on-base\n",
        folder / "on-base": f"[core]\nhooksPath = {_quoted(str(folder))}\n",
    }
    for path, text in contents.items():
        if not path.exists() or path.read_bytes() != os.fsencode(text):
            write_atomically(path, os.fsencode(text))
    hook.chmod(0o755)
    pattern = re.sub(r"([\\*?\[])", r"\\\1", str(worktree.git_dir.resolve()))
    return f"includeIf.gitdir:{pattern}.path", str(folder / "here")


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
