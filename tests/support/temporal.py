"""A real Temporal server on loopback, and workers, each with its own clone and home."""

import signal
import socket
import subprocess
from contextlib import suppress

import psutil

from support.isolation import TOOLS, isolated_environment, require
from support.project import PRIZM, Project, wait_until
from support.sample_service import free_port

TEMPORAL = TOOLS / "temporal" / "bin" / "temporal"


class Server:
    def __init__(self, folder):
        require(TEMPORAL.exists(), "Temporal's CLI")
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        flags = ["--headless", "--ip=127.0.0.1", f"--port={self.port}", "--db-filename=temporal.db"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [TEMPORAL, "server", "start-dev", *flags],
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_until(self._listens)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stored(self):
        """All that it has written down."""
        return b"".join(path.read_bytes() for path in self.folder.glob("temporal.db*"))


class Background:
    """A `prizm` command whose output goes to a file, since it may say more than a pipe holds."""

    def __init__(self, machine, *args, program=(PRIZM,)):
        self.log = machine.tmp / f"{machine.root.name}-{len(machine.started)}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, *args],
                cwd=machine.root,
                env=machine.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        machine.started.append(self.process)

    def said(self):
        return self.log.read_text()

    def says(self, text):
        wait_until(lambda: text in self.said() or self.process.poll() is not None, 180)
        assert text in self.said(), self.said()

    def ends(self, exits=0, seconds=600):
        assert self.process.wait(seconds) == exits, self.said()
        assert "Traceback" not in self.said(), self.said()
        return self.said()

    def interrupt(self, exits):
        self.process.send_signal(signal.SIGINT)
        return self.ends(exits)


class Machine(Project):
    """Another clone of the project."""

    def __init__(self, cluster, name):
        project = cluster.project
        self.name, self.address = name, cluster.server.address
        self.tmp = project.tmp / name
        self.root = self.tmp / "clone"
        home = isolated_environment(self.tmp / "home", "")["HOME"]
        self.env = {**project.env, "HOME": home}
        self.config, self.agent, self.started = dict(project.config), project.agent, []
        self.git("clone", "--quiet", str(cluster.remote), str(self.root), cwd=self.tmp)

    def work(self, jobs=1, **options):
        flags = ("--cluster", self.address, "--jobs", str(jobs), "--name", self.name)
        self.worker = Background(self, "worker", *flags, **options)
        return self

    def has_taken(self, request):
        return request["cwd"].startswith(f"{self.tmp}/")

    def living_processes(self):
        """Without the receiving end of a push, which stands for the git host."""
        own = []
        for process in super().living_processes():
            with suppress(psutil.NoSuchProcess):
                own += [process] * ("receive-pack" not in " ".join(process.cmdline()))
        return own

    def lose_power(self):
        for process in self.freeze():
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Cluster:
    def __init__(self, project, server):
        self.project, self.server, self.machines = project, server, []
        self.remote = project.tmp / "remote.git"
        project.git("init", "--quiet", "--bare", str(self.remote))
        project.git("remote", "add", "origin", str(self.remote))
        project.configure(cluster={"remote": "origin"})
        # Queues are named after the first commit, which two tests might otherwise share.
        first = project.git("commit-tree", "HEAD^{tree}", "-m", f"Start {project.tmp}")
        project.git("reset", "--quiet", first)
        project.git("push", "--quiet", "origin", "main")

    def machine(self, name):
        self.machines.append(Machine(self, name))
        return self.machines[-1]

    def workers(self, count, jobs=1):
        started = [self.machine(f"w{number}").work(jobs) for number in range(1, count + 1)]
        for machine in started:
            machine.worker.says("is ready for work")
        return started

    def holder(self, request):
        return next(machine for machine in self.machines if machine.has_taken(request))

    def coordinate(self, *flags):
        return Background(self.project, "feature", "run", "--cluster", self.server.address, *flags)

    def refs(self):
        listing = self.project.git("for-each-ref", "--format=%(refname)", cwd=self.remote)
        return listing.split()

    def pushed(self):
        """The content of every object that ever reached the remote."""
        everything = ["git", "cat-file", "--batch-all-objects", "--batch"]
        return self.project.call(everything, cwd=self.remote).stdout

    def close(self):
        for machine in self.machines:
            machine.lose_power()
            machine.close()
