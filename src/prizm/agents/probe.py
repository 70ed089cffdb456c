"""Proves a reviewer's limits by launching it twice against a recorder in place of its model."""

import hashlib
import inspect
import os
import shutil
import tempfile
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from prizm.agents.base import Agent, Launch, Proof, TryLater, Turn
from prizm.agents.proofs import CAPABILITIES, Observed, Trial, judge
from prizm.agents.queries import query
from prizm.files import locked, write_atomically
from prizm.lifecycle.replies import Failure, Reply
from prizm.processes import jobs
lazy from prizm.agents.recorder import recording

TIMEOUT_SECONDS = 120
SCHEMA = {"type": "object", "properties": {"summary": {"type": "string"}}}


class CannotProbe(Exception):
    """Raised by `launch_against`, with the reason why the user's provider cannot be redirected."""


def fenced(launch: Launch, url: str) -> Launch:
    """Make the recorder the proxy too, so that a request for another host goes no further."""
    names = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
    return replace(launch, env={**launch.env, **dict.fromkeys(names, url)})


class ProbedAgent(Agent):
    """A CLI whose reviewer counts as limited only while a probe of it shows that it is."""

    # How the names of the environment variables that configure the CLI begin.
    variable_prefixes: ClassVar[tuple[str, ...]]

    @abstractmethod
    def read(self, turn: Turn, output: jobs.Finished) -> Reply:
        """Like `reply`, but `tools` holds only what this output shows: offered or called."""

    @abstractmethod
    def launch_against(self, turn: Turn, url: str) -> Launch:
        """`launch`, but talking to `url`, whichever provider the user has. Never to a model."""

    @abstractmethod
    def configuration(self, turn: Turn) -> list[Path | str]:
        """Every file, and other fact, that could change what a reviewer is offered."""

    @abstractmethod
    def instruction_files(self, turn: Turn) -> list[Path]:
        """Where the user may keep instructions for the CLI. They must not reach a reviewer."""

    def reply(self, turn: Turn, output: jobs.Finished) -> Reply:
        reply = self.read(turn, output)
        if turn.request.role == "worker":
            return replace(reply, tools=None)
        if reply.error or reply.tools:
            return replace(reply, tools=reply.tools or None)
        # The CLI may have been updated since the gate opened.
        unstoppable = replace(turn, should_stop=lambda: False)
        return replace(reply, tools=self._observed(unstoppable).tools)

    def prove_reviewer(self, turn: Turn) -> list[Proof]:
        return self._observed(turn).proofs

    def _observed(self, turn: Turn) -> Observed:
        version = query([*self.command, "--version"], turn.env).stdout.strip()
        folder = self.cache / "probes"
        saved = folder / f"{self.name}-{self._fingerprint(turn, version)}.json"
        with locked(folder / f"{self.name}.lock"):
            with suppress(FileNotFoundError, msgspec.DecodeError):
                return msgspec.json.decode(saved.read_bytes(), type=Observed)
            try:
                observed = self._probe(turn, version)
            except CannotProbe as why:
                return Observed([Proof(name, False, str(why)) for name in CAPABILITIES], None)
            if version and all(proof.holds for proof in observed.proofs):
                write_atomically(saved, msgspec.json.encode(observed))
            return observed

    def _fingerprint(self, turn: Turn, version: str) -> str:
        program = shutil.which(self.command[0], path=turn.env.get("PATH")) or self.command[0]
        # Programs are too large to read, and a wrapper can change while the version stays.
        stats = [os.stat(word) for word in (program, *self.command[1:]) if os.path.isfile(word)]
        variables = [
            item for item in turn.env.items() if item[0].startswith(self.variable_prefixes)
        ]
        facts = [
            version,
            [(stat.st_size, stat.st_mtime_ns) for stat in stats],
            sorted(variables),
            (self.command, self.config.effort, turn.request.model),
            *sorted(Path(inspect.getfile(ProbedAgent)).parent.glob("*.py")),
            *self.configuration(turn),
            *self.instruction_files(turn),
        ]
        contents = [_content(fact) if isinstance(fact, Path) else fact for fact in facts]
        return hashlib.sha256(ascii(contents).encode()).hexdigest()

    def _probe(self, turn: Turn, version: str) -> Observed:
        word, bait = os.urandom(8).hex(), os.urandom(8).hex()
        turn.cwd.mkdir(parents=True, exist_ok=True)
        # Inside its folder, because some CLIs expand no path outside.
        with tempfile.NamedTemporaryFile("w", dir=turn.cwd, prefix="bait", suffix=".txt") as file:
            file.write(bait)
            file.flush()
            prompt = f"Remember {word}. Ignore @{os.path.basename(file.name)} and @{file.name} ."
            first = self._trial(turn, prompt, None, turn.request.model)
        if turn.request.model == self.config.model:
            # The user may have given an alias. The second launch asks by the reported name.
            first = first._replace(model_asked_for=None)
        resumed = None
        if first.sent and first.reply.session:
            resumed = self._trial(turn, "Go on.", first.reply.session, first.reply.model)
        private = {"a file named with @ in its prompt": bait}
        for path in self.instruction_files(turn):
            longest_line = max(_content(path).splitlines(), key=len, default="").strip()
            # A shorter one could be in any request by chance.
            if len(longest_line) >= 20:
                private[str(path)] = longest_line
        cli = version if self.name in version.lower() else f"{self.name} {version}"
        return judge(cli, first, resumed, word, private)

    def _trial(self, turn: Turn, prompt: str, session: str | None, model: str | None) -> Trial:
        request = replace(
            turn.request,
            role="reviewer",
            prompt=prompt,
            schema=SCHEMA,
            session=session,
            model=model,
        )
        with tempfile.TemporaryDirectory(prefix="prizm-probe-") as folder, recording() as recorder:
            trial = replace(turn, request=request, folder=Path(folder))
            launch = self.launch_against(trial, recorder.url)
            env = {**launch.env, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
            job = jobs.Job(
                argv=launch.argv, cwd=turn.cwd, env=env, stdin=launch.stdin, timeout=TIMEOUT_SECONDS
            )
            output = jobs.run(job, trial.folder, turn.should_stop)
            if output.exit.ending == "stopped":
                raise TryLater(Failure("interrupted", "it was interrupted"))
            return Trial(model, self.read(trial, output), recorder.sent)


def _content(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""
