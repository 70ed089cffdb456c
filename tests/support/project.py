"""A real repository in a temp folder, driven through the `prizm` command."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PRIZM = str(Path(sys.executable).with_name("prizm"))
AGENT = Path(__file__).with_name("scripted_agent.py")
FEATURE_LIST = ".prizmkit/plans/feature-list.json"
CLEAN_PATH = [
    "plan",
    "plan_review",
    "independent_review",
    "implement",
    "code_review",
    "independent_review",
    "retrospective",
]


def writes(path, text, **more):
    return {"write": {path: text}, **more}


def runs(command, **more):
    return {"shell": command, **more}


def answers(**answer):
    return {"answer": answer}


def fails(kind, **more):
    return {"error": {"kind": kind, "message": f"scripted {kind}", **more}}


def always(turn):
    return {**turn, "always": True}


def finding(decision="accepted", problem="off by one"):
    return {"target": "app.txt", "problem": problem, "decision": decision, "evidence": "line 1"}


def corrects(target="app.txt", result="CORRECTION_NEEDED"):
    correction = {"target": target, "problem": "misses a case", "evidence": "e", "correction": "c"}
    return answers(result=result, corrections=[correction], summary="One problem.")


def decides(decision, **more):
    ruling = {"decision": decision, "evidence": f"why it is {decision}", "modification": "m"}
    return {**answers(decisions=[ruling], verification="ran the test"), **more}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.01)
    return result


class ScriptedAgent:
    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-I", "-S", str(AGENT), str(folder)]
        self.script()

    def script(self, by_task=None, **steps):
        """Replace the script, and start each step's list of turns from its beginning."""
        shutil.rmtree(self.folder / "counts", ignore_errors=True)
        (self.folder / "counts").mkdir(parents=True)
        entries = {**steps, **(by_task or {})}
        listed = {key: it if isinstance(it, list) else [it] for key, it in entries.items()}
        (self.folder / "script.json").write_text(json.dumps(listed))

    def requests(self, step=None, task=None):
        log = self.folder / "requests.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [
            request
            for request in map(json.loads, lines)
            if step in (None, request["step"]) and task in (None, request["task"]["id"])
        ]

    def steps(self, task=None):
        return [it["step"] for it in self.requests(task=task) if it["step"] != "capabilities"]

    def prompt_of(self, step):
        return self.requests(step)[-1]["prompt"]


class Project:
    def __init__(self, tmp_path, env, name="repo", branch="main"):
        self.tmp = tmp_path
        self.root = tmp_path / name
        self.root.mkdir()
        (tmp_path / "tmp").mkdir(exist_ok=True)
        self.env = {**env, "TMPDIR": str(tmp_path / "tmp")}
        self.agent = ScriptedAgent(tmp_path / f"agent-{len(list(tmp_path.glob('agent-*')))}")
        self.config = {"agent": {"name": "command", "command": self.agent.command}}
        self.started = []
        self.git("init", "--quiet", f"--initial-branch={branch}")
        self.configure(checks={"test": "true"}, commit=False)
        self.commit({"app.txt": "one\ntwo\nthree\n"})

    def configure(self, commit=True, **sections):
        """Merge keys into prizm.toml. A value of None removes its key."""
        for name, values in sections.items():
            merged = {**self.config.get(name, {}), **values}
            self.config[name] = {key: it for key, it in merged.items() if it is not None}
        lines = []
        for name, values in self.config.items():
            lines += [f"[{name}]", *(f"{key} = {_toml(it)}" for key, it in values.items())]
        self.write({"prizm.toml": "\n".join(lines) + "\n"})
        if commit:
            self.git("add", "prizm.toml")
            self.git("commit", "--quiet", "--allow-empty", "--no-verify", "-m", "Configure")

    def check_with(self, command):
        self.configure(checks={"test": command})

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                path.chmod(0o755)

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files, message="Prepare"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-verify", "-m", message)
        return self.git("rev-parse", "HEAD")

    def hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})

    def git(self, *args, cwd=None):
        done = self.call(["git", *args], cwd=cwd)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def call(self, argv, cwd=None, env=None, stdin=""):
        return subprocess.run(
            argv,
            cwd=cwd or self.root,
            env={**self.env, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )

    def prizm(self, *args, exits=0, **options):
        done = self.call([PRIZM, *args], **options)
        assert done.returncode == exits, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def run(self, *flags, exits=0, requirement="Do the thing", **options):
        """One task with authority to commit. Returns its status."""
        self.last = self.prizm("run", requirement, "--yes", *flags, exits=exits, **options)
        return self.statuses()[-1]

    def list_features(self, *tasks):
        """Each task is its own fields; the ids are F-001, F-002 and so on."""
        features = [
            {"id": f"F-{n:03}", "title": f"Feature {n}", "status": "pending", **fields}
            for n, fields in enumerate(tasks, 1)
        ]
        self.write({FEATURE_LIST: json.dumps({"features": features}, indent=2)})

    def listed_statuses(self):
        return [task["status"] for task in json.loads(self.read(FEATURE_LIST))["features"]]

    def start(self, *args, env=None):
        """In the background, as the leader of a process group, as a shell would."""
        process = subprocess.Popen(
            [PRIZM, *args],
            cwd=self.root,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def statuses(self):
        return json.loads(self.prizm("status", "--json").stdout)["tasks"]

    def status(self, task_id="T-001"):
        return json.loads(self.prizm("status", task_id, "--json").stdout)["tasks"][0]

    def artifact(self, name, task_id="T-001"):
        return Path(self.status(task_id)["artifacts"], name).read_text()

    def landed(self, branch="HEAD"):
        """The ids of the tasks on the branch, oldest first."""
        trailers = "--format=%(trailers:key=Prizm-Task,valueonly)"
        return self.git("log", "--reverse", trailers, branch).split()

    def files(self, revision="HEAD"):
        paths = self.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")[:-1]
        return [path for path in paths if not path.startswith(".prizmkit/")]

    def task_worktrees(self):
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        return [line.split()[1] for line in lines if line.startswith("branch refs/heads/dev")]

    def living_processes(self):
        """Those that this project's commands started: only they have its temporary HOME."""
        found = psutil.process_iter(["environ", "status"])
        return [
            process
            for process in found
            if (process.info["environ"] or {}).get("HOME") == self.env["HOME"]
            and process.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def freeze(self):
        """Stop all of them, as a machine's sleep does. Returns them, to be resumed."""
        frozen = set()
        while awake := set(self.living_processes()) - frozen:
            for process in awake:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
                    frozen.add(process)
        return frozen

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.terminate()
            process.communicate(timeout=30)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
