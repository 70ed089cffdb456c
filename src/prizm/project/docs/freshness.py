"""Which modules have changed since their doc was written, and which have none."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from prizm.files import write_atomically
from prizm.lifecycle import KIT
from prizm.project.docs.advice import names_covering, subjects_by_doc
from prizm.project.docs.locations import FOLDERS, docs_folder, read_inside
from prizm.project.docs.modules import modules, source_files
from prizm.repo import trees
from prizm.repo.git import ask_git, records
from prizm.repo.repository import Repository

_STALE_IF = re.compile(r"\|\s*STALE_IF:\s*([^|\n]+)")


def undocumented(root: Path) -> list[str]:
    subjects = set().union(*subjects_by_doc(root).values())
    return [
        folder
        for folder, files in modules(source_files(root)).items()
        if all(subjects.isdisjoint(names_covering(path)) for path in files)
    ]


def stale_docs(repo: Repository) -> dict[str, list[str]]:
    """Each such doc, with the files that have changed under it."""
    root, history, confirmed = repo.checkout, _History(repo), _confirmed(repo)
    stale = {}
    for doc, subjects in subjects_by_doc(root).items():
        text = (read_inside(root, doc) or b"").decode(errors="replace")
        patterns = " ".join(_STALE_IF.findall(text)).replace(",", " ").split()
        commit = history.doc_commits.get(doc)
        # A file's time means nothing in a fresh clone, so it counts only for uncommitted docs.
        looked_at = max(confirmed.get(doc, 0), 0 if commit else _changed_at(root / doc))
        since = [commit] if commit else []
        since += [history.commit_at(looked_at)] if looked_at else []
        changed = set.intersection(*(history.changed(it, subjects, patterns) for it in since))
        if files := sorted(path for path in changed if _changed_at(root / path) > looked_at):
            stale[doc] = files
    return stale


def confirm(repo: Repository, docs: Iterable[str], at: float) -> None:
    """Note that these were found to be right, so that no one pays to have them read again."""
    confirmed = _confirmed(repo) | dict.fromkeys(docs, at)
    write_atomically(repo.records / "docs-confirmed.json", msgspec.json.encode(confirmed))


def _confirmed(repo: Repository) -> dict[str, float]:
    path = repo.records / "docs-confirmed.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, float]) if path.exists() else {}


def _changed_at(path: Path) -> float:
    """For a deleted file, when the nearest folder that is left was changed."""
    return next(it for it in (path, *path.parents) if os.path.lexists(it)).lstat().st_mtime


class _History:
    """Docs share commits, so each question goes to git once."""

    def __init__(self, repo: Repository) -> None:
        self.repo = repo
        self._untracked = records(repo.git("ls-files", "-z", "--others", "--exclude-standard"))
        self._changed: dict[str, dict[str, set[str]]] = {}
        self._commits: dict[int, str] = {}
        # The last commit of each doc that has not been edited since.
        self.doc_commits: dict[str, str] = {}
        listing = ("-z", "--name-only", "--no-renames")
        docs = ("--", docs_folder(repo.checkout))
        log = self._ask("log", "--no-show-signature", "--format=%x01%H", *listing, *docs)
        for entry in reversed(log.split("\x01")[1:]):
            commit, *paths = records(entry)
            self.doc_commits |= {path.lstrip("\n"): commit for path in paths}
        for doc in (*records(self._ask("diff", *listing, "HEAD", *docs)), *self._untracked):
            self.doc_commits.pop(doc, None)

    def commit_at(self, moment: float) -> str:
        if (second := int(moment)) not in self._commits:
            found = self._ask("rev-list", "-1", "--first-parent", f"--min-age={second}", "HEAD")
            self._commits[second] = found or trees.empty_tree(self.repo)
        return self._commits[second]

    def changed(self, commit: str, subjects: set[str], patterns: list[str]) -> set[str]:
        if commit not in self._changed:
            self._changed[commit] = defaultdict(set)
            differing = self.repo.git("diff", "-z", "--name-only", "--no-renames", commit, "--")
            for path in (*records(differing), *self._untracked):
                if not path.startswith((f"{KIT}/", f"{FOLDERS[1]}/")) and "__pycache__" not in path:
                    for name in names_covering(path):
                        self._changed[commit][name].add(path)
        by_name = self._changed[commit]
        matching = {path for it in patterns for path in by_name["."] if fnmatchcase(path, it)}
        return matching.union(*(by_name[name] for name in subjects))

    def _ask(self, *args: str) -> str:
        """Empty in a repository that has no commit yet."""
        return ask_git(self.repo.checkout, *args) or ""
