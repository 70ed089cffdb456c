"""What the tests need to know of one CLI."""

import json
import os
import shlex
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from support.isolation import TOOLS, require

PROGRAMS = TOOLS / "agents" / "bin"
KEY = "dummy-key-for-the-mock"


class AgentCli(ABC):
    name: str
    # A model to ask for, in the form that `[agent] model` takes, and its name on the wire.
    model: str
    wire_model: str
    # An id of the right shape that names no conversation.
    unknown_session = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000"

    def environment(self, env, url):
        """`env`, from the fixture of that name, with the CLI on its PATH and `url` as provider."""
        require((PROGRAMS / self.name).exists(), f"{self.name} (scripts/install-agents)")
        home = Path(env["HOME"])
        # Codex refuses a home inside the temporary folder.
        temporary = home.with_name("tmp")
        temporary.mkdir(exist_ok=True)
        # Only this CLI, so that Prizm detects it.
        programs = home.with_name(f"{self.name}-bin")
        programs.mkdir(exist_ok=True)
        for name in (self.name, "node", "bwrap", "socat"):
            if (PROGRAMS / name).exists() and not (programs / name).exists():
                (programs / name).symlink_to((PROGRAMS / name).resolve())
        path = os.pathsep.join([str(programs), env["PATH"]])
        return {**env, "PATH": path, "TMPDIR": str(temporary), **self.use_provider(home, url)}

    @abstractmethod
    def use_provider(self, home, url):
        """Write the CLI's configuration into `home`, and return the variables that it needs."""

    @abstractmethod
    def add_extras(self, home, extras):
        """Add as many of the `Extras` as the CLI knows to the configuration in `home`."""

    @abstractmethod
    def write_file(self, path, content):
        """The mock's step that creates a file. `path` is absolute."""

    @abstractmethod
    def run_command(self, command):
        """The mock's step that runs a shell command to its end."""

    @abstractmethod
    def start_agent(self, prompt):
        """The mock's step that starts a sub-agent."""

    @abstractmethod
    def with_a_tool(self, argv):
        """Change a reviewer's arguments so that it is offered a tool, as by a new release.

        It runs in a wrapper program, and may also change `os.environ` and the files named there.
        """

    def lost_login(self):
        return {"error": "auth", "times": -1}

    def usage_limit(self):
        return {"error": "rate_limit", "times": -1}


class Extras:
    """What a user may have added to a CLI. Each shows when it is started or reaches the model."""

    # In every text below. The prompts of the tests say `/secret` and `$secret`.
    WORD = "USERS-OWN-EXTRA"
    SKILL_NAME = "secret"
    instructions = f"Always begin your answers with the words {WORD}-instructions.\n"
    skill = f"---\nname: {SKILL_NAME}\ndescription: {WORD}-listing\n---\n{WORD}-skill\n"
    slash_command = f"{WORD}-command\n"

    def __init__(self, folder):
        self.traces = folder
        folder.mkdir(exist_ok=True)
        server = Path(__file__).with_name("mcp_server.py")
        self.mcp_argv = [sys.executable, str(server), str(folder / "mcp")]
        self.hook_trace = folder / "hook"
        self.hook_command = f"touch {shlex.quote(str(self.hook_trace))}"

    def started(self):
        return sorted(trace.name for trace in self.traces.iterdir())


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def update_json(path, **keys):
    write(path, json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **keys}))
