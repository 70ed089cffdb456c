import json

import pytest

from support.project import wait_until
from support.sample_service import deploy_keys, free_port, greeting_at, service_files
from support.sshd import Sshd

# It must arrive as it is, through every shell on the way.
FOLDER = "my app's $HOME `id` \\n é"


class Site:
    """A project with one target, `app`."""

    def __init__(self, project, port, home, **keys):
        self.project = project
        self.port = port
        self.other_port = free_port()
        self.folder = home / FOLDER
        self.keys = {"folder": f"~/{FOLDER}", **keys}
        self.configure()

    def configure(self, **keys):
        self.keys |= keys
        self.project.configure(deploy={"app": deploy_keys(self.port, **self.keys)}, commit=False)

    def commit(self, greeting, **options):
        return self.project.commit(service_files(greeting, **options), f"Say {greeting}")

    def prizm(self, *args, **options):
        done = self.project.prizm("deploy", *args, **options)
        return done.stdout + done.stderr

    def deploy(self, greeting, exits=0, **options):
        self.commit(greeting, **options)
        return self.prizm("--yes", exits=exits)

    def deploy_broken(self):
        """Not with a short `health_timeout`, which a loaded machine's good releases would miss."""
        patient = self.keys.get("health_timeout", 30)
        self.configure(health_timeout=0.5)
        said = self.deploy("broken", healthy=False, exits=1)
        self.configure(health_timeout=patient)
        return said

    def hold_at(self, step, then):
        """Start a deploy, and return it once it is inside `step`, which waits for `let_go`."""
        mark = self.project.tmp / "held"
        wait = f"echo $$ >{mark}; while [ -e {mark} ]; do sleep 0.1; done"
        before = self.keys.get(step, deploy_keys().get(step))
        self.configure(**{step: f"{then}\n{wait}"})
        self.commit("held")
        process = self.project.start("deploy", "--yes")
        self.held_pid = int(wait_until(lambda: mark.exists() and mark.read_text()))
        self.configure(**{step: before})
        return process

    def let_go(self):
        (self.project.tmp / "held").unlink()

    def greeting(self):
        return greeting_at(self.port)

    def current(self):
        return (self.folder / "current").resolve().name.partition("-")[0]

    def outcomes(self):
        return [
            it["outcome"] for it in json.loads((self.folder / "state.json").read_text())["history"]
        ]


@pytest.fixture
def local(project, port, tmp_path):
    return Site(project, port, tmp_path / "home", health_timeout=30)


@pytest.fixture
def sshd(tmp_path, env):
    server = Sshd(tmp_path / "server", env)
    yield server
    server.close()


@pytest.fixture
def remote(project, port, sshd):
    config = str(sshd.client_config)
    return Site(project, port, sshd.home, ssh="server", ssh_config=config, health_timeout=30)
