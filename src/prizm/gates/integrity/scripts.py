"""Follows a check's command to the scripts, package scripts and Make rules behind it."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from prizm.gates.integrity.blocks import make_entries
from prizm.gates.runners.commands import PYTHON, without_wrappers
from prizm.project.stack.survey import table

SHELL = r"(ba|z|da|k)?sh|source|\."
INTERPRETER = rf"{SHELL}|{PYTHON}|node|tsx|ts-node|deno|bun|ruby|perl|php"
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "concurrently")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
TASK_FILES = {"just": ("justfile", "Justfile"), "task": ("Taskfile.yml",), "rake": ("Rakefile",)}
KEYWORDS = r"^[\s@+!{-]*(?:(?:if|then|else|do|exec|time|command|timeout \S+)\s+)*"
# A script's own commands also start the program that it tests, which must not count.
TOOLING = r"(?i)test|check|spec|verify|(^|/)(ci|scripts?|tools?)[/.]"
IDLE = r"(echo|printf|true|:|set|cd|export|sleep)( .*)?"
SWALLOWED = (
    r"(?m)(^|[;&])\s*+(?!rm |mkdir |p?kill |cp |mv |docker |#)[^\n;&|]*(test|jest|mocha|check)"
    r"[^\n;&|]*(\|\| *(true|:|exit 0|echo\b[^\n;&]*)|; *(true|exit 0))\s*$"
)


class Scripts:
    """What stands behind some commands, in the tree whose files `read` gives."""

    def __init__(self, read: Callable[[str], str | None]) -> None:
        self.read = read
        self.files: set[str] = set()
        self.makefiles: set[str] = set()
        self.goals: set[str] = set()
        self.script_names: set[str] = set()
        # The shell text that each file adds.
        self.shell: dict[str, list[str]] = {}

    def follow(self, text: str, cwd: str, *, inside: str | None = None) -> None:
        for words in _commands(text):
            program = words[0].rpartition("/")[2]
            operands = [word for word in words[1:] if not word.startswith("-")]
            if program == "cd" and operands and "$" not in operands[0]:
                cwd = posixpath.join(cwd, operands[0])
            elif program in ("make", "gmake", "MAKE"):
                self._follow_make(words, cwd)
            elif program in TASK_FILES:
                self.files |= {_joined(cwd, name) for name in TASK_FILES[program]}
            elif re.fullmatch(INTERPRETER, program) and operands:
                for name in _entry_points(words, operands[0]):
                    self._follow_file(name, cwd, inside, bool(re.fullmatch(SHELL, program)))
            elif "/" in words[0]:
                self._follow_file(words[0], cwd, inside, False)
            if program in PACKAGE_MANAGERS:
                self._follow_package(
                    operands, _after(words, "--prefix", "-C", "--cwd", "--dir"), cwd
                )

    def runs_package_script(self, name: str) -> bool:
        stems = {name, name.removeprefix("pre"), name.removeprefix("post")}
        return any(fnmatchcase(stem, called) for stem in stems for called in self.script_names)

    def _follow_file(self, name: str, cwd: str, inside: str | None, by_shell: bool) -> None:
        # As in "$ROOT/run.sh" and "$(dirname "$0")/run.sh".
        name = re.sub(r"^(\$\{?\w+\}?)?/", "", name) if inside else name
        for folder in (cwd, *([posixpath.dirname(inside), "."] if inside else [])):
            path = _joined(folder, name)
            if (inside and not re.search(TOOLING, path)) or (text := self.read(path)) is None:
                continue
            self.files.add(path)
            if by_shell or path.endswith(".sh") or re.match(r"#!.*\b(ba|z|da|k)?sh\b", text):
                self._follow_once(path, text, cwd, inside=path)
            return

    def _follow_package(self, operands: list[str], folder: str, cwd: str) -> None:
        self.script_names |= {"test" if it == "t" else it.removeprefix("npm:") for it in operands}
        path = _joined(cwd, folder, "package.json")
        for name, text in table(parse_manifest(self.read(path)), "scripts").items():
            if self.runs_package_script(name):
                self._follow_once(path, str(text), posixpath.dirname(path))

    def _follow_make(self, words: list[str], cwd: str) -> None:
        cwd = posixpath.join(cwd, _after(words, "-C"))
        self.goals |= set(words[1:])
        for name in [_after(words, "-f")] if "-f" in words else MAKEFILES:
            if (text := self.read(path := _joined(cwd, name))) is not None:
                self.makefiles.add(path)
                for _, start, end in list(make_entries(text, self.goals)):
                    if recipe := text[start:end].partition("\n\t")[2]:
                        self._follow_once(path, recipe, cwd, inside=path)
                return

    def _follow_once(self, path: str, text: str, cwd: str, *, inside: str | None = None) -> None:
        if text not in self.shell.setdefault(path, []):
            self.shell[path].append(text)
            self.follow(text, cwd, inside=inside)


def is_disarmed(old: list[str], new: list[str]) -> bool:
    """Of one file's scripts. One that is merely added, such as an `echo`, takes nothing away."""
    before, after = sum(map(cannot_fail, old)), sum(map(cannot_fail, new))
    swallows = any(re.search(SWALLOWED, script) for script in new if script not in old)
    return after > before and (swallows or len(new) - after < len(old) - before)


def cannot_fail(script: str) -> bool:
    """It runs nothing before it ends well, or it throws the tests' exit status away."""
    busy = (line for line in map(" ".join, _commands(script)) if not re.fullmatch(IDLE, line))
    return next(busy, "exit 0") == "exit 0" or bool(re.search(SWALLOWED, script))


def parse_manifest(text: str | None) -> dict[str, Any]:
    try:
        return table(json.loads(text or ""))
    except ValueError, RecursionError:
        return {}


def _commands(text: str) -> Iterator[list[str]]:
    """Roughly: a quoted `sh -c` argument is looked into, as is any other quoted text."""
    text = re.sub(
        r"\$[({]([A-Z_]+)[)}]", lambda it: "MAKE" if it[1] == "MAKE" else f"${it[1]}", text
    )
    for piece in re.split(r"[;&|()\n]", re.sub(r"(?m)(^|\s)#.*|\\\r?\n", " ", text)):
        piece = re.sub(KEYWORDS, "", piece)
        try:
            words = shlex.split(piece)
        except ValueError:
            words = re.sub(r"""["']""", "", piece).split()
        if words := without_wrappers(words):
            yield words


def _entry_points(words: list[str], operand: str) -> list[str]:
    if "-c" in words:
        return operand.split()[:1]
    if "-m" in words:
        # The product is often run as a module too.
        return [f"{operand.replace('.', '/')}.py"] if re.search(TOOLING, operand) else []
    return [operand]


def _after(words: list[str], *options: str) -> str:
    return next((value for word, value in pairwise(words) if word in options), ".")


def _joined(*parts: str) -> str:
    return posixpath.normpath(posixpath.join(*parts))
