"""A project's source files, and the folders among them that deserve a doc each."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from prizm.project.stack.survey import Survey
from prizm.repo.git import records, run_git

_SUFFIXES = {
    "Python": "py",
    "JavaScript": "js jsx mjs cjs vue svelte",
    "TypeScript": "ts tsx mts",
    "Go": "go",
    "Rust": "rs",
    "Java": "java",
    "Kotlin": "kt",
    "Scala": "scala",
    "C": "c h",
    "C++": "cc cpp cxx hpp",
    "C#": "cs",
    "Swift": "swift",
    "Ruby": "rb",
    "PHP": "php",
    "Dart": "dart",
    "Elixir": "ex",
    "Lua": "lua",
    "Shell": "sh",
}
_LANGUAGES = {f".{it}": name for name, suffixes in _SUFFIXES.items() for it in suffixes.split()}
_NO_PRODUCT_CODE = {"test", "tests", "__tests__", "spec", "e2e", "docs", "examples", "scripts"}
# Folders that hold modules, and are none themselves.
_CONTAINERS = {"src", "packages", "apps", "services", "crates", "internal", "pkg", "cmd"}


def source_files(root: Path) -> list[str]:
    survey = Survey(root)
    found = list(survey.named(*(f"*{suffix}" for suffix in _LANGUAGES)))
    # git searches its whole index for each path that it is asked about.
    untracked = (path for path in found if not survey.tracks(path))
    listing = "".join(f"{path}\0" for path in untracked).encode(errors="surrogateescape")
    ignored = run_git(root, "check-ignore", "-z", "--stdin", stdin=listing).stdout
    return sorted(set(found) - set(records(ignored.decode(errors="surrogateescape"))))


def languages(files: Iterable[str]) -> list[str]:
    counts = Counter(_LANGUAGES[posixpath.splitext(path)[1]] for path in files)
    return [name for name, _ in counts.most_common(3)]


def modules(files: Iterable[str]) -> dict[str, list[str]]:
    """Each module's folder with its files. Those at the top of the project are the root doc's."""
    product = [path for path in files if _NO_PRODUCT_CODE.isdisjoint(path.split("/")[:-1])]
    return _modules_in("", product)


def _modules_in(prefix: str, files: list[str]) -> dict[str, list[str]]:
    children = defaultdict(list)
    for path in files:
        name, is_folder, _ = path.removeprefix(prefix).partition("/")
        children[name if is_folder else ""].append(path)
    own = children.pop("", [])
    found = {prefix.rstrip("/"): own} if prefix and own else {}
    for name, below in children.items():
        if name in _CONTAINERS or len(children) == 1:
            found |= _modules_in(f"{prefix}{name}/", below)
        else:
            found[prefix + name] = below
    return found
