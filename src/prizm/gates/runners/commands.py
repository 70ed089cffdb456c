"""Understands the few shell commands to which arguments can certainly be added."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

# No expansion, redirection, pipe, comment or second line.
PLAIN_STEP = r"""(?:[\w \t@%+=:,./*\[\]-]|'[^']*'|"[^"$`\\]*")++"""
PYTHON = r"(python|pypy)[\d.]*"
# Each of these hands its remaining arguments to the program that it starts.
WRAPPERS = (
    r"(\w+=\S* |env |cross-env |(npx|bunx)( --no-install| --no| -y)? |(pnpm|yarn) exec "
    r"|(uv|poetry|pdm|pipenv) run( --(extra|group|with|python) \S+| --[\w=-]+)* )*"
)


@dataclass
class Step:
    text: str

    @property
    def words(self) -> list[str]:
        """From the program's bare name onwards."""
        words = without_wrappers(shlex.split(self.text))
        return [words[0].rpartition("/")[2], *words[1:]] if words else []

    def append(self, *arguments: str) -> None:
        self.text = f"{self.text.rstrip()} {shlex.join(arguments)} "

    def through_script(self, folder: Path) -> tuple[list[str], list[str]]:
        """The words of the package script that it runs, and what must precede more arguments."""
        call = re.fullmatch(r"(npm|pnpm|yarn|bun(?= run))(?: run)? ([\w:-]+)", " ".join(self.words))
        if not call:
            return self.words, []
        try:
            manifest = json.loads((folder / "package.json").read_text("utf-8-sig"))
            steps = split_steps(manifest["scripts"][call[2]])
        except OSError, ValueError, LookupError, TypeError:
            steps = []
        return steps[0].words if len(steps) == 1 else [], ["--"] if call[1] == "npm" else []


@dataclass
class Launch:
    command: str
    steps: list[Step]
    folder: Path
    env: dict[str, str]
    report_dir: Path

    def extend_variable(self, name: str, addition: str) -> None:
        if addition not in self.env.get(name, ""):
            self.env[name] = f"{self.env.get(name, '')} {addition}".strip()

    def final_command(self) -> str:
        edited = "&&".join(step.text for step in self.steps)
        return self.command if edited in ("", self.command) else edited.strip()


def split_steps(command: str) -> list[Step]:
    """The steps of `a && b`. None at all, if the command uses any more of the shell than that."""
    if not re.fullmatch(f"{PLAIN_STEP}(?:&&{PLAIN_STEP})*", command):
        return []
    return [Step(text) for text in re.findall(PLAIN_STEP, command)]


def without_wrappers(words: list[str]) -> list[str]:
    wrappers = re.match(WRAPPERS, "".join(re.sub(r"\s", "_", word) + " " for word in words))
    return words[wrappers[0].count(" ") if wrappers else 0 :]


def runs_module(words: list[str], module: str) -> bool:
    return bool(
        re.match(rf"{PYTHON}( -[WX] ?\S+| -[a-zA-Z]+)*? -m {module} ", " ".join([*words, ""]))
    )


def has_option(words: list[str], *options: str) -> bool:
    """Also as `--option=value`, and as `-ovalue`."""
    return any(
        word.partition("=")[0] == option
        or (len(option) == 2 and word.startswith(option) and option != "--")
        for word in words
        for option in options
    )
