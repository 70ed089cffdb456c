"""One real CLI, its adapter, the mock model and a repository, for tests of single turns."""

import subprocess
from pathlib import Path

from prizm.agents.base import Request, Turn
from prizm.agents.registry import choose_agent
from prizm.agents.turns import run_turn
from prizm.lifecycle.replies import Brief, Usage
from prizm.project.config import AgentConfig

SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}, "question": {"type": "string"}},
    "required": [],
}
DONE = {"answer": {"summary": "done"}}


class Bench:
    def __init__(self, cli, mock, env, folder, monkeypatch):
        self.cli, self.mock, self.folder = cli, mock, folder
        self.env = cli.environment(env, mock.url)
        monkeypatch.setenv("PATH", self.env["PATH"])
        self.home = Path(env["HOME"])
        self.checkout = folder / "checkout"
        self.workspace = folder / "work space"
        self.empty = folder / "reviewer"
        for made in (self.checkout, self.empty):
            made.mkdir()
        self.git(self.checkout, "init")
        self.git(self.checkout, "commit", "--allow-empty", "-m", "Start")
        self.git(self.checkout, "worktree", "add", "-b", "dev/task", self.workspace)
        self.activity = []
        self.turns = 0
        self.configure()

    def git(self, cwd, *arguments):
        argv = ["git", *arguments]
        done = subprocess.run(argv, cwd=cwd, env=self.env, capture_output=True, check=True)
        return done.stdout.decode()

    def configure(self, **settings):
        """Set the `[agent]` table."""
        config = AgentConfig(name=self.cli.name, **{"turn_timeout": 120, **settings})
        self.agent = choose_agent(config, self.checkout, self.folder / "cache")

    def turn(self, role, prompt="Do it.", *, session=None, model=..., used_before=None):
        self.turns += 1
        folder = self.folder / "turns" / str(self.turns)
        folder.mkdir(parents=True)
        request = Request(
            step="implement" if role == "worker" else "independent_review",
            role=role,
            session=session,
            model=self.cli.model if model is ... else model,
            task=Brief("T-1", "feature", "A task", "A task"),
            prompt=prompt,
            schema=SCHEMA,
            input={},
        )
        return Turn(
            request=request,
            cwd=self.workspace if role == "worker" else self.empty,
            folder=folder,
            env=self.env,
            used_before=used_before or Usage(),
        )

    def run(self, role, script, prompt="Do it.", **options):
        """Run a turn in which the model follows `script`. `self.sent` is then what it was sent."""
        self.mock.load(script)
        before = len(self.mock.model_requests)
        turn = self.turn(role, prompt, **options)
        reply = run_turn(self.agent, turn, on_activity=self.activity.append)
        self.sent = self.mock.model_requests[before:]
        self.sent_text = "\n".join(request["raw"] for request in self.sent)
        return reply

    def prove(self, **options):
        return self.agent.prove_reviewer(self.turn("reviewer", **options))
