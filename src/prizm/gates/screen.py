"""The cheap gates. They run before any review is paid for."""

import re

from prizm.lifecycle.events import Repair, Screened
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.text import listed

# A row of equals signs alone may underline a heading, so only the outer markers count.
_MARKER = re.compile(rb"^(?:<{7}|>{7}) .*", re.MULTILINE)


def screen(repo: Repository, config: Config, task: Task) -> Screened:
    snapshot = task.snapshot
    assert snapshot
    changes = trees.changes(repo, trees.code_of(repo, snapshot.base), snapshot.code, renames=True)
    findings = {
        "These hold a git repository of their own, or edits inside a submodule, which a commit "
        "here cannot carry. Remove the inner .git, or undo the submodule's edits": snapshot.strays,
        "Conflict markers are left in": _with_new_markers(repo, changes),
    }
    found = {reason: paths for reason, paths in findings.items() if paths}
    if not found:
        return Screened()
    detail = "\n".join(f"{reason}: {listed(paths)}." for reason, paths in found.items())
    return Screened(Repair("gate", detail, [path for paths in found.values() for path in paths]))


def _with_new_markers(repo: Repository, changes: tuple[trees.Change, ...]) -> list[str]:
    blobs = trees.read_blobs(repo, (it.id for each in changes for it in (each.old, each.new) if it))

    def markers(entry: trees.Entry | None) -> set[bytes]:
        return set(_MARKER.findall(blobs.get(entry.id, b""))) if entry else set()

    return [each.path for each in changes if markers(each.new) - markers(each.old)]
