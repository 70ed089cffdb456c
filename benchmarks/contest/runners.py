"""Each runner, set up as its docs advise, in a repository of its own."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from support.isolation import TOOLS, isolated_environment
from support.project import FEATURE_LIST, PRIZM, Project, always, runs

PEERS = TOOLS / "peers"
PROGRAMS = "git sh bash env ip node cat ls grep which sleep ps uname rm sed"
TEST_COMMAND = "sh check.sh"
# The least that Orkestra allows.
AGENT_TIMEOUT = 30


class Runner:
    program: Path
    branch = "main"

    def __init__(self, folder, tasks, jobs, files):
        self.tasks, self.jobs, self.home = tasks, jobs, folder / "home"
        (programs := folder / "bin").mkdir()
        for name in PROGRAMS.split():
            (programs / name).symlink_to(shutil.which(name))
        (programs / self.program.name).symlink_to(self.program)
        env = isolated_environment(self.home, programs) | {"PATH": str(programs)}
        env |= {"DO_NOT_TRACK": "1", "BERNSTEIN_TELEMETRY": "0", "BERNSTEIN_UPDATE_CHECK": "0"}
        self.project = Project(folder, env, branch=self.branch)
        settings = {"HOME": str(self.home), "PEER": self.program.name}
        agent = Path(__file__).with_name("fake_agent.py").read_text()
        head = f"#!{sys.executable} -IS\nimport os; os.environ.update({settings!r})\n"
        (programs / "claude").write_text(head + agent)
        (programs / "claude").chmod(0o755)
        scripts = {it.name: {"script": it.script, "after": it.after} for it in tasks}
        (self.home / "tasks.json").write_text(json.dumps(scripts))
        (self.home / "starts").touch()
        self.project.commit(self.files() | files)

    def start(self, argv=None):
        with (self.home / "output").open("a") as log:
            return subprocess.Popen(
                argv or self.command(),
                cwd=self.project.root,
                env=self.project.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self, process, seconds, meanwhile=lambda: None):
        """Whether the run ended by itself in time."""
        deadline = time.monotonic() + seconds
        while process.poll() is None or self.in_background():
            if time.monotonic() > deadline:
                return False
            meanwhile()
            time.sleep(0.02)
        return True

    def in_background(self):
        return None

    def command_to_go_on(self):
        return self.command()

    def result(self):
        """The branch on which finished work lands."""
        return self.branch

    def starts(self):
        return (self.home / "starts").read_text().split()

    def landed(self):
        files = self.project.files(self.result())
        return [task.name for task in self.tasks if f"{task.name}.py" in files]


class Prizm(Runner):
    program = Path(PRIZM)
    flags = ()

    def files(self):
        project = self.project
        turns = {it.name: always(runs(f"{it.script}; true")) for it in self.tasks}
        steps = ("implement", "repair")
        project.agent.script({f"{name}:{step}": turns[name] for name in turns for step in steps})
        project.configure(agent={"turn_timeout": AGENT_TIMEOUT}, checks={"test": TEST_COMMAND})
        features = [
            {"id": it.name, "title": f"Write {it.name}", "status": "pending"}
            | {"dependencies": it.after, "estimated_complexity": it.estimate}
            for it in self.tasks
        ]
        return {FEATURE_LIST: json.dumps({"features": features})}

    def command(self):
        return ["prizm", "feature", "run", "--jobs", str(self.jobs), *self.flags]

    def called_done(self):
        return {it["id"] for it in self.project.statuses() if it["status"] == "completed"}


class PrizmQuick(Prizm):
    flags = ("--quick",)


class Orkestra(Runner):
    program = PEERS / "orkestra/bin/orkestra"

    def files(self):
        agent = f'adapter = "external"\ncommand = ["claude"]\ntimeout_s = {AGENT_TIMEOUT}'
        config = (
            f'version = 1\n[project]\nname = "bench"\n[agents.one]\n{agent}\n'
            f'[agents.two]\n{agent}\n[director]\nagent = "one"\n'
            f"[policy]\nmax_concurrency = {self.jobs}\ntask_timeout_s = {AGENT_TIMEOUT}\n"
            f'[verify]\ncommands = ["{TEST_COMMAND}"]\n[probes]\nmode = "off"\n'
        )
        spec = "".join(f"- Write {task.name}\n" for task in self.tasks)
        return {".orkestra/config.toml": config, "SPEC.md": spec, ".gitignore": ".orkestra/\n"}

    def command(self):
        return ["orkestra", "run"]

    def command_to_go_on(self):
        return ["orkestra", "resume"]

    def result(self):
        pattern = "refs/heads/ork/*/integration"
        refs = self.project.git(
            "for-each-ref", "--sort=committerdate", "--format=%(refname)", pattern
        )
        return (refs.split() or [self.branch])[-1]

    def called_done(self):
        rows = self.project.call(["orkestra", "status"], env={"COLUMNS": "200"}).stdout.splitlines()
        done = [row for row in rows if " done " in row]
        return {it.name for it in self.tasks if any(it.name in row for row in done)}


class Ralphy(Runner):
    program = PEERS / "ralphy/node_modules/.bin/ralphy"

    def files(self):
        # It has groups but no dependencies, so each level of the graph is a group.
        levels = {}
        for task in self.tasks:
            levels[task.name] = 1 + max((levels.get(name, 0) for name in task.after), default=0)
        rows = [
            {"title": f"Write {name}", "completed": False, "parallel_group": level}
            for name, level in sorted(levels.items(), key=lambda item: item[1])
        ]
        config = f'commands:\n  test: "{TEST_COMMAND}"\n'
        return {"tasks.json": json.dumps({"tasks": rows}), ".ralphy/config.yaml": config}

    def command(self):
        return ["ralphy", "--json", "tasks.json", "--parallel", "--max-parallel", str(self.jobs)]

    def called_done(self):
        rows = json.loads(self.project.read("tasks.json"))["tasks"]
        return {row["title"].split()[-1] for row in rows if row["completed"]}


class Bernstein(Runner):
    program = PEERS / "bernstein/bin/bernstein"
    # It refuses to merge into `main`.
    branch = "work"

    def files(self):
        signals = [{"type": "test_passes", "command": TEST_COMMAND}]
        stages = []
        for it in self.tasks:
            step = {"title": f"Write {it.name}", "files": [f"{it.name}.py"]}
            steps = [step | {"completion_signals": signals}]
            stages.append({"name": it.name, "depends_on": it.after, "steps": steps})
        common = {"cli": "claude", "max_agents": self.jobs}
        gates = {"lint": False, "tests": True, "test_command": TEST_COMMAND}
        seed = {"goal": "bench", "internal_llm_provider": "none", "quality_gates": gates}
        seed["tuning"] = {"orchestrator": {"max_agent_runtime_s": AGENT_TIMEOUT}}
        return {
            "bernstein.yaml": json.dumps(common | seed),
            "plan.yaml": json.dumps(common | {"name": "bench", "stages": stages}),
            ".gitignore": ".sdd/\n",
            # Local merges, where the default is pull requests.
            ".sdd/runtime/run_config.json": '{"merge_strategy": "direct"}',
        }

    def command(self):
        return ["bernstein", "run", "plan.yaml", "--auto-approve"]

    def in_background(self):
        """Its command returns early, and this process does the run."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self.project.read(".sdd/runtime/spawner.pid")))
            return process if process.status() != psutil.STATUS_ZOMBIE else None
        return None

    def called_done(self):
        latest = {}
        with suppress(FileNotFoundError):
            for row in map(json.loads, self.project.read(".sdd/runtime/tasks.jsonl").splitlines()):
                latest[row["id"]] = row
        done = [row["title"] for row in latest.values() if row["status"] in ("done", "closed")]
        return {it.name for it in self.tasks if any(it.name in title for title in done)}


RUNNERS = {
    "prizm": Prizm,
    "prizm-quick": PrizmQuick,
    "orkestra": Orkestra,
    "ralphy": Ralphy,
    "bernstein": Bernstein,
}
