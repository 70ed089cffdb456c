"""Files that no commit should get: .env files, installed dependencies and very large files."""

import re
from collections.abc import Sequence

from prizm.gates.runners.patterns import matches
from prizm.project.config import GuardsConfig
from prizm.records.redaction import is_env_file
from prizm.repo import trees
from prizm.repo.git import ask_git
from prizm.repo.repository import Repository

_DEPENDENCIES = re.compile(
    r"(?:.*?/)??(?:node_modules|bower_components|jspm_packages|\.pnpm-store|site-packages"
    r"|__pypackages__|\.tox|\.nox|\.gradle|\.terraform|Pods|vendor/bundle)/"
)
# Virtual environments, Composer's and Cargo's folders have any name, but say what they are.
_MARKED = re.compile(
    r"(.+/)(?:pyvenv\.cfg|CACHEDIR\.TAG|conda-meta/history|composer/installed\.json)"
)


def debris(repo: Repository, old: str, new: str, guards: GuardsConfig) -> dict[str, list[str]]:
    """What the change adds of each kind, by what to do about it. Folders end in a slash."""
    changes = trees.changes(repo, old, new, renames=True)
    changes = tuple(each for each in changes if each.new and not matches(each.path, guards.allow))
    folders = _dependency_folders(repo, old, changes)
    changes = tuple(each for each in changes if not each.path.startswith(tuple(folders)))
    found = {
        "These hold installed dependencies or build output. Delete them, or add them to "
        ".gitignore": folders,
        "New .env files are never committed. Delete these or add them to .gitignore, and show "
        "the variables' names in a .env.example": _new_env_files(changes),
        f"These are over {guards.max_file_mb:g} MB ([guards] max_file_mb). Delete them, add them "
        "to .gitignore, or make them at run time": _too_large(repo, changes, guards.max_file_mb),
    }
    return {remedy: paths for remedy, paths in found.items() if paths}


def _new_env_files(changes: Sequence[trees.Change]) -> list[str]:
    return [
        each.path
        for each in changes
        if each.new
        and is_env_file(each.path)
        and not (each.old and is_env_file(each.renamed_from or each.path))
    ]


def _dependency_folders(repo: Repository, old: str, changes: Sequence[trees.Change]) -> list[str]:
    added = [each.path for each in changes if each.old is None]
    named = {found[0] for path in added if (found := _DEPENDENCIES.match(path))}
    marked = {found[1] for path in added if (found := _MARKED.fullmatch(path))}
    outermost: list[str] = []
    for folder in sorted(named | marked):
        if not folder.startswith(tuple(outermost)):
            outermost.append(folder)
    # A project that commits its dependencies may go on doing so.
    return [
        it for it in outermost if ask_git(repo.checkout, "cat-file", "-e", f"{old}:{it}") is None
    ]


def _too_large(repo: Repository, changes: Sequence[trees.Change], megabytes: float) -> list[str]:
    sizes = trees.blob_sizes(repo, {it.id for each in changes for it in (each.old, each.new) if it})

    def is_large(entry: trees.Entry | None) -> bool:
        return entry is not None and sizes.get(entry.id, 0) > megabytes * 1e6

    return [each.path for each in changes if is_large(each.new) and not is_large(each.old)]
