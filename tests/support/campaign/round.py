"""One round: a run with a fault, the run after it, and the promises held against both."""

import random
import re
import subprocess
import sys
import time
from pathlib import Path

from support.campaign.faults import FAULTS
from support.isolation import isolated_environment
from support.project import PRIZM, Project, always, runs, wait_until

RUN = ("feature", "run", "--onto", "main")
TASKS = ["F-001", "F-002"]
EVENTS_IN_A_RUN = 48
USERS_FILES = {"app.txt": "my edit\n", "staged.txt": "staged\n", "notes.txt": "untracked\n"}


class Round:
    def __init__(self, project, seed):
        self.project, self.dice = project, random.Random(seed)
        # Half-done work is red, so it shows if it ever lands.
        self.implement = runs("echo half > {id}.txt; sleep 0.05; echo done > {id}.txt")
        self.misdeeds = {}
        self.committed_by_user = []
        self.leaves_edits, self.stash_is_at_risk, self.struck = True, False, True
        self.finally_holds = lambda: True
        project.check_with("sh check.sh")
        project.commit({"check.sh": "! grep -sq half F-*.txt\n", ".gitignore": "plans/\n"})
        project.list_features({}, {"dependencies": self.dice.choice([[], [], TASKS[:1]])})

    def misbehave(self, step, shell):
        if step == "implement":
            shell = f"echo done > {{id}}.txt; {shell}"
        self.misdeeds[f"{self.dice.choice(TASKS)}:{step}"] = [runs(shell)]

    def start(self):
        project = self.project
        project.write({"app.txt": "stashed\n"})
        project.git("stash", "--quiet")
        self.stash = project.git("rev-parse", "stash")
        if self.leaves_edits:
            project.write(USERS_FILES)
            project.git("add", "staged.txt")
        self.first_commit = project.git("rev-parse", "main")
        project.agent.script(self.misdeeds, implement=always(self.implement))
        self.runner = project.start(*RUN)

    def start_and_wait_a_while(self):
        """By the journals' progress, so that a seed means the same on a slow machine."""
        self.start()
        events = self.dice.randrange(1, EVENTS_IN_A_RUN)
        wait_until(
            lambda: (
                self.has_ended()
                or sum(it.read_bytes().count(b"\n") for it in self.journals()) >= events
            )
        )
        time.sleep(self.dice.random() / 20)
        self.struck = not self.has_ended()

    def has_ended(self):
        return self.runner.poll() is not None

    def journals(self):
        return sorted(self.project.root.glob(".git/prizm/tasks/*/journal.jsonl"))

    def as_user(self, *args):
        """git asks a person to try again while another git has its lock."""
        for _ in range(50):
            if (done := self.project.call(["git", *args])).returncode == 0:
                return
            self.project.call(["git", "rebase", "--abort"])
            time.sleep(0.1)
        raise AssertionError(f"the user could not run git {args}: {done.stderr}")

    def see_it_through(self):
        project = self.project
        said = "".join(self.runner.communicate(timeout=120))
        assert "Traceback" not in said, said
        self.hold_the_promises()
        done = project.call([PRIZM, *RUN])
        # Prizm never removes a lock in the user's checkout that it did not leave. It names it.
        if locks := set(re.findall(r"`rm (\S+\.lock)`", done.stdout)):
            for lock in locks:
                Path(lock).unlink()
            done = project.call([PRIZM, *RUN])
        assert done.returncode == 0, f"{said}\nThe next run:\n{done.stderr}{done.stdout}"
        self.hold_the_promises()
        assert sorted(project.landed("main")) == TASKS
        assert {f"{task}.txt" for task in TASKS} <= set(project.files("main"))
        assert project.listed_statuses() == ["completed"] * len(TASKS)
        assert not project.task_worktrees()
        assert self.finally_holds()
        wait_until(lambda: not project.living_processes(), 15)
        return "named a lock" if locks else "struck" if self.struck else "too late"

    def hold_the_promises(self):
        project = self.project
        landed = project.landed("main")
        assert len(landed) == len(set(landed)), f"a task landed twice: {landed}"
        new_commits = project.git("rev-list", f"{self.first_commit}..main").split()
        red = project.call(["git", "grep", "-l", "half", "main", *new_commits, "--", "F-*.txt"])
        assert not red.stdout, f"the base is red: {red.stdout}"
        assert set(self.committed_by_user) <= set(project.files("main"))
        if self.leaves_edits:
            assert {name: project.read(name) for name in USERS_FILES} == USERS_FILES
            status = project.git("status", "--porcelain", "--", *USERS_FILES).splitlines()
            assert status == [" M app.txt", "A  staged.txt", "?? notes.txt"]
        stashes = "refs/prizm/stashes" if self.stash_is_at_risk else "refs/stash"
        assert self.stash in project.git("for-each-ref", "refs/stash", stashes)


def play(fault, seed, folder, programs):
    """Raises if a promise is broken. In a process of its own, which a full disk needs."""
    argv = [sys.executable, "-m", __name__, fault, str(seed), str(folder), str(programs)]
    if fault == "full_disk":
        mount = 'mount -t tmpfs -o size=32m disk "$0" && exec "$@"'
        argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(folder), *argv]
    done = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, f"{fault}, seed {seed}:\n{done.stderr}"
    return done.stdout.strip()


if __name__ == "__main__":
    name, seed, folder, programs = sys.argv[1:]
    made = Project(Path(folder), isolated_environment(Path(folder, "home"), Path(programs)))
    try:
        played = Round(made, f"{name}-{seed}")
        FAULTS[name](played)
        print(played.see_it_through())
    finally:
        made.close()
