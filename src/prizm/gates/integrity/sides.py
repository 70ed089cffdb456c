"""Splits a change into its tests and its code, so that one tree's tests can meet another's code."""

import json
import posixpath
import tomllib
from collections.abc import Iterable
from functools import cache, partial

from prizm.gates.integrity import blocks
from prizm.gates.integrity.scripts import Scripts, parse_manifest
from prizm.gates.results import Check
from prizm.gates.runners import is_runner_config, is_test_file
from prizm.gates.runners.patterns import matches
from prizm.project.config import ChecksConfig
from prizm.project.stack.survey import table
from prizm.repo import trees
from prizm.repo.repository import Repository

SECTIONED = ("pyproject.toml", "setup.cfg", "tox.ini", "Cargo.toml")
RUNNER_KEYS = ("jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")
# What `npm init` writes.
PLACEHOLDER = "no test specified"


def read_text(repo: Repository, tree: str, path: str) -> str | None:
    blobs = trees.read_blobs(repo, [f"{tree}:{path}"])
    return next(map(_decoded, blobs.values()), None)


def scripts_of(repo: Repository, tree: str, checks: Iterable[Check]) -> Scripts:
    scripts = Scripts(cache(partial(read_text, repo, tree)))
    for check in checks:
        scripts.follow(check.command, check.cwd)
    return scripts


class Transplant:
    """The edits that give the `host` tree the tests of `donor`, and what runs them there."""

    def __init__(
        self, repo: Repository, config: ChecksConfig, checks: list[Check], *, donor: str, host: str
    ) -> None:
        self.repo, self.config, self.host = repo, config, host
        self.scripts = scripts_of(repo, donor, checks)
        self.edits: dict[str, trees.Entry | None] = {}
        # Of those paths: the ones that decide how tests run, and where the donor has no tests.
        self.runners: set[str] = set()
        self.only_in_host: set[str] = set()
        mixed = [it for it in trees.changes(repo, donor, host) if self._take_unless_mixed(it)]
        blobs = trees.read_blobs(
            repo, (side.id for it in mixed for side in (it.old, it.new) if side)
        )
        for change in mixed:
            given, own = (
                _decoded(blobs.get(it.id, b"")) if it else "" for it in (change.old, change.new)
            )
            self._take_part(change, own, given)

    def tree(self, paths: Iterable[str] | None = None) -> str:
        edits = self.edits if paths is None else {path: self.edits[path] for path in paths}
        return trees.edit_tree(self.repo, self.host, edits) if edits else self.host

    def _take_unless_mixed(self, change: trees.Change) -> bool:
        path, name = change.path, posixpath.basename(change.path)
        is_script = path in self.scripts.files or path in self.scripts.makefiles
        is_runner = is_runner_config(path, self.config.runner_files) or (
            is_script and matches(path, ["*", *self.config.runner_files])
        )
        is_test = is_test_file(path, self.config.test_files)
        if is_runner:
            self.runners.add(path)
        elif not is_test:
            return bool(change.new) and matches(path, ["*.rs", *self.config.test_files])
        is_mixed = name in (*SECTIONED, "package.json") or path in self.scripts.makefiles
        if is_mixed and change.new and not is_test:
            return True
        self.edits[path] = change.old
        if change.old is None:
            self.only_in_host.add(path)
        return False

    def _take_part(self, change: trees.Change, own: str, given: str) -> None:
        assert change.new
        path = change.path
        if path.endswith(".rs"):
            grafted = blocks.graft(own, given, blocks.rust_tests)
            is_new = not any(blocks.rust_tests(given))
        elif path.endswith("package.json"):
            grafted, is_new = self._graft_package(own, given), not change.old
        elif path in self.scripts.makefiles:
            find = partial(blocks.make_entries, goals=self.scripts.goals)
            grafted, is_new = blocks.graft(own, given, find), False
        else:
            grafted, is_new = (
                blocks.graft(own, given, blocks.sections),
                not any(blocks.sections(given)),
            )
            # Dotted keys and inline tables can put a setting outside its section.
            if path.endswith(".toml") and _pytest_table(grafted) != _pytest_table(given):
                grafted = given
        if grafted != own:
            blob = trees.write_blob(self.repo, grafted.encode(errors="surrogateescape"))
            self.edits[path] = trees.Entry(change.new.mode, blob)
            if is_new:
                self.only_in_host.add(path)

    def _graft_package(self, own: str, given: str) -> str:
        host, donor = parse_manifest(own), parse_manifest(given)
        grafted = {key: it for key, it in host.items() if key not in RUNNER_KEYS}
        grafted |= {key: it for key, it in donor.items() if key in RUNNER_KEYS}
        is_run = self.scripts.runs_package_script
        theirs = {name: it for name, it in table(donor, "scripts").items() if is_run(name)}
        ours = {name: it for name, it in table(host, "scripts").items() if not is_run(name)}
        if theirs and PLACEHOLDER not in str(theirs.get("test")):
            grafted["scripts"] = ours | theirs
        return own if grafted == host else json.dumps(grafted, indent=2) + "\n"


def _pytest_table(text: str) -> object:
    try:
        return table(tomllib.loads(text), "tool", "pytest")
    except tomllib.TOMLDecodeError:
        return None


def _decoded(blob: bytes) -> str:
    return blob.decode("utf-8-sig", errors="surrogateescape")
