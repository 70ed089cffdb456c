"""Runs as each Python in a worktree starts, and aims its imports away from the checkout.

It is copied out of Prizm and run by the project's interpreter, so it keeps to Python 3.6 and
imports next to nothing.
"""

import os
import sys

SITE_FOLDERS = ("site-packages", "dist-packages")


def start(workspace: str, checkouts: "list[str]") -> None:
    # All of them: Prizm may be testing a project whose tests run Prizm.
    ours = os.sep + os.sep.join(os.path.dirname(__file__).split(os.sep)[-2:])
    sys.path[:] = [entry for entry in sys.path if not entry.endswith(ours)]
    try:
        _run_shadowed_sitecustomize()
    finally:
        _redirect(workspace, checkouts)


def _redirect(workspace: str, checkouts: "list[str]") -> None:
    redirection = Redirection(workspace, checkouts)
    sys.path[:] = map(redirection.moved, sys.path)
    redirection.move_finders()
    redirection.outrank_installed_copies()
    # A `src` layout that was never installed.
    source = _source_root(workspace)
    if source != workspace and source not in sys.path:
        sys.path.append(source)


class Redirection:
    def __init__(self, workspace: str, checkouts: "list[str]") -> None:
        self.workspace = workspace
        self.checkouts = checkouts
        self.sites = [entry for entry in sys.path if os.path.basename(entry) in SITE_FOLDERS]
        # An environment inside the checkout holds dependencies, not the project's code.
        prefixes = [sys.base_prefix, *(site.rsplit(os.sep, 3)[0] for site in self.sites)]
        self.staying = [workspace] + [
            path
            for path in map(os.path.realpath, prefixes + self.sites)
            if not any(_within(checkout, path) for checkout in checkouts)
        ]

    def moved(self, entry: str) -> str:
        path = os.path.realpath(entry) if os.path.isabs(entry) else ""
        for checkout in self.checkouts:
            if _within(path, checkout) and not any(_within(path, kept) for kept in self.staying):
                return self.workspace + path[len(checkout) :]
        return entry

    def move_finders(self) -> None:
        """Editable installs that map names to files: setuptools', and Hatch's or PDM's."""
        for name, module in list(sys.modules.items()):
            if name.startswith("__editable__"):
                self._move_values(getattr(module, "MAPPING", {}))
                for folders in getattr(module, "NAMESPACES", {}).values():
                    folders[:] = map(self.moved, folders)
        for finder in sys.meta_path:
            self._move_values(getattr(finder, "_redirections", {}))

    def outrank_installed_copies(self) -> None:
        """`pip install .` left a copy of the checkout's code, and `flit install -s` a link."""
        for site in filter(os.path.isdir, self.sites):
            for record in os.listdir(site):
                origin = _origin(os.path.join(site, record)) if record.endswith("-info") else ""
                moved = self.moved(origin)
                if moved != origin and site in sys.path:
                    source = _source_root(moved)
                    if source not in sys.path[: sys.path.index(site)]:
                        sys.path.insert(sys.path.index(site), source)

    def _move_values(self, mapping: "dict[str, str]") -> None:
        mapping.update({name: self.moved(path) for name, path in mapping.items()})


def _origin(record: str) -> str:
    """The folder that a package was installed from, if it was."""
    try:
        with open(os.path.join(record, "direct_url.json"), encoding="utf-8") as file:
            address = file.read().partition('"file://')[2].partition('"')[0]
    except (OSError, ValueError):
        return ""
    if "%" not in address:
        return address
    from urllib.parse import unquote

    return unquote(address)


def _source_root(project: str) -> str:
    source = os.path.join(project, "src")
    is_root = os.path.isdir(source) and not os.path.exists(os.path.join(source, "__init__.py"))
    return source if is_root else project


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def _run_shadowed_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
