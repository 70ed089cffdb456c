"""Works out what `init`, or undoing it, changes."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prizm.files import write_atomically
from prizm.project.config import FILE_NAME, load_config
from prizm.project.init import edits
from prizm.project.init.adoption import adopt
from prizm.project.init.edits import Edits, LeftAlone
from prizm.project.init.hosts import HOSTS, Host
from prizm.project.init.skills import skills
from prizm.project.stack import detect_setup, detect_test
from prizm.prompts import render

# Added to the name of a skill of PrizmKit's that one of Prizm's takes the place of.
SET_ASIDE = ".before-prizm"
# With no agent in sight: the two whose folders nearly every agent reads.
USUAL_HOSTS = ["claude", "codex"]


class Changes:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.edits = Edits(root)
        self.notes: list[str] = []

    @contextmanager
    def editing(self, name: str, consequence: str = "") -> Iterator[None]:
        try:
            yield
        except LeftAlone as reason:
            note = f"{name} is left as it is: {reason}. {consequence}".strip()
            self.notes += [note] * (note not in self.notes)


class Installation(Changes):
    def __init__(self, root: Path, asked_for: Sequence[str]) -> None:
        super().__init__(root)
        config = load_config(root)
        self.adoption = adopt(root)
        self.notes += self.adoption.notes
        self.installed = [name for name in HOSTS if shutil.which(name)]
        self.test = config.checks.test or detect_test(root)
        self.setup = config.workspace.setup or detect_setup(root)
        # The settings files that gain rules, as they were.
        self.originals: dict[str, str | None] = {}

        adopted = self.adoption.agent.get("name")
        known = [config.agent.name, adopted, *self.adoption.hosts, *self.installed]
        self.hosts = [it for it in dict.fromkeys(asked_for or known) if it in HOSTS]
        if (root / FILE_NAME).exists():
            self.agent: str | None = config.agent.name
        else:
            # PrizmKit's `platform` may name agents that this machine lacks.
            usable = [name for name in self.hosts if name in (*asked_for, adopted, *self.installed)]
            self.agent = usable[0] if usable and "command" not in asked_for else None
            self._configure(self.adoption.agent.get("command") if self.agent == adopted else None)
        self.hosts = self.hosts or USUAL_HOSTS
        for name in self.hosts:
            self._install(HOSTS[name])

    def apply(self, records: Path) -> None:
        for name, text in self.originals.items():
            if text is None:
                (records / name).unlink(missing_ok=True)
            elif not (records / name).exists():
                write_atomically(records / name, text.encode())
        self.edits.apply()

    def _configure(self, command: list[str] | None) -> None:
        command = None if command == [self.agent] else command
        values = {"agent": self.agent, "command": command, "test": self.test, "setup": self.setup}
        # A JSON string, or an array of them, is also TOML.
        as_toml = {key: it and json.dumps(it, ensure_ascii=False) for key, it in values.items()}
        with self.editing(FILE_NAME):
            self.edits.write(FILE_NAME, edits.stamped(render(FILE_NAME, **as_toml) + "\n"))

    def _install(self, host: Host) -> None:
        for name, text in skills().items():
            self._own_file(f"{host.skills}/{name}/SKILL.md", text)
        existing = (name for name in host.instructions if (self.root / name).exists())
        with self.editing(name := next(existing, host.instructions[0])):
            block = render("skills/_instructions")
            self.edits.write(name, edits.with_block(self.edits.read(name) or "", block))
        match host.guard:
            case name, str(text):
                self._own_file(name, text)
            case name, dict(rules):
                self._add_rules(name, rules)
        self.notes += [host.caveat] * bool(host.caveat)

    def _own_file(self, name: str, text: str) -> None:
        with self.editing(name):
            present = self.edits.read(name)
            if present is not None and not edits.is_unedited(present):
                is_prizmkits = self.adoption.found and not edits.has_stamp(present)
                if not is_prizmkits or self.edits.read(name + SET_ASIDE) is not None:
                    raise LeftAlone("it holds your own text")
                self.edits.write(name + SET_ASIDE, present)
            # Git may have checked it out with other line ends.
            if (present or "").replace("\r\n", "\n") != edits.stamped(text):
                self.edits.write(name, edits.stamped(text))

    def _add_rules(self, name: str, rules: dict[str, Any]) -> None:
        with self.editing(name, "The agent will not ask you before `prizm approve` or a run."):
            present = self.edits.read(name)
            if (updated := edits.with_settings(present, rules)) != present:
                self.originals[name] = present
                self.edits.write(name, updated)


class Removal(Changes):
    """Lists, docs and task records stay: they are the project's, not the set-up's."""

    def __init__(self, root: Path, records: Path) -> None:
        super().__init__(root)
        self.records = records
        self._own_file(FILE_NAME)
        names = list(skills())
        for host in HOSTS.values():
            for name in names:
                self._own_file(f"{host.skills}/{name}/SKILL.md")
            for name in host.instructions:
                with self.editing(name):
                    text = self.edits.read(name) or ""
                    if (rest := edits.without_block(text)) != text:
                        self.edits.write(name, rest or None)
            match host.guard:
                case name, str():
                    self._own_file(name)
                case name, dict(rules):
                    self._remove_rules(name, rules)

    def apply(self) -> None:
        self.edits.apply()
        shutil.rmtree(self.records, ignore_errors=True)

    def _own_file(self, name: str) -> None:
        with self.editing(name):
            present, earlier = self.edits.read(name), self.edits.read(name + SET_ASIDE)
            if present is None or edits.is_unedited(present):
                self.edits.write(name, earlier)
                self.edits.write(name + SET_ASIDE, None)
            elif edits.has_stamp(present):
                raise LeftAlone("you have edited it")

    def _remove_rules(self, name: str, rules: dict[str, Any]) -> None:
        with self.editing(name):
            if (present := self.edits.read(name)) and "prizm" in present:
                original = Edits(self.records).read(name)
                self.edits.write(name, edits.without_settings(present, rules, original))
