"""Each fault. It sets the round up, calls `round.start()`, and strikes."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from support.isolation import TOOLS, require
from support.project import runs, wait_until, writes

FAULTS = {}
WORKER_STEPS = ("plan", "plan_review", "implement", "code_review", "retrospective")


def fault(function):
    FAULTS[function.__name__] = function
    return function


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_one(round, is_meant):
    def victims():
        with suppress(psutil.Error):
            return [it for it in round.project.living_processes() if is_meant(it.cmdline())]

    round.start_and_wait_a_while()
    found = wait_until(lambda: victims() or round.has_ended())
    round.struck = found is not True
    kill([round.dice.choice(found)] if round.struck else [])


@fault
def kill_runner(round):
    round.start_and_wait_a_while()
    round.runner.send_signal(signal.SIGKILL)


@fault
def kill_supervisor(round):
    kill_one(round, lambda argv: any(word.endswith("supervisor.py") for word in argv))


@fault
def kill_agent(round):
    kill_one(round, lambda argv: argv == round.project.agent.command)


@fault
def kill_git(round):
    kill_one(round, lambda argv: argv[:1] == ["git"])


@fault
def kill_git_holding_a_lock(round):
    """A random moment would seldom be one of these, so a hook picks it."""
    round.start()
    victims = round.dice.choice(["$PPID", f"{round.runner.pid} $PPID"])
    moments = [("", round.dice.randrange(1, 45)), ("refs/heads/main$", round.dice.choice([1, 2]))]
    count, (ref, nth) = round.project.tmp / "transactions", round.dice.choice(moments)
    round.project.hook(
        "reference-transaction",
        f'[ "$1" = prepared ] && grep -q "{ref}" || exit 0\necho >> {count}\n'
        f"[ $(wc -l < {count}) -ge {nth} ] && mkdir {count}.struck && kill -9 {victims}\nexit 0",
    )
    round.runner.wait()
    (round.project.root / ".git/hooks/reference-transaction").unlink()
    round.struck = Path(f"{count}.struck").exists()


@fault
def kill_everything(round):
    round.start_and_wait_a_while()
    kill(round.project.freeze())


@fault
def torn_journal(round):
    kill_runner(round)
    round.runner.wait()
    for journal in round.journals():
        content = journal.read_bytes()
        last = content.splitlines(keepends=True)[-1]
        # Either an append that had begun, or the last one losing its end.
        loses_end = round.dice.random() < 0.5 and content != last
        kept = content.removesuffix(last) if loses_end else content
        journal.write_bytes(kept + last[: round.dice.randrange(1, len(last))])


@fault
def full_disk(round):
    """The round's folder is a small file system of its own."""
    ballast = round.project.tmp / "ballast"
    round.start_and_wait_a_while()
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    round.runner.wait()
    ballast.unlink()


@fault
def stale_index_lock(round):
    round.start_and_wait_a_while()
    git_dir = round.project.root / ".git"
    with suppress(FileNotFoundError):
        (round.dice.choice([git_dir, *sorted(git_dir.glob("worktrees/*"))]) / "index.lock").touch()


@fault
def worktree_deleted(round):
    round.start_and_wait_a_while()
    links = sorted(Path(round.project.env["HOME"]).glob(".local/state/prizm/*/*/.git"))
    round.struck = bool(links)
    if links:
        shutil.rmtree(round.dice.choice(links).parent, ignore_errors=True)


@fault
def user_commits(round):
    round.start_and_wait_a_while()
    for name in ("first.txt", "second.txt"):
        round.project.write({name: "mine\n"})
        round.as_user("add", name)
        round.as_user("commit", "-m", f"Add {name}", name)
        round.committed_by_user.append(name)


@fault
def user_switches_branch(round):
    round.start_and_wait_a_while()
    round.as_user("switch", "-c", "elsewhere")


@fault
def user_rebases(round):
    round.project.git("branch", "upstream")
    round.project.git("switch", "--quiet", "upstream")
    round.project.commit({"upstream.txt": "theirs\n"})
    round.project.git("switch", "--quiet", "main")
    round.project.commit({"local.txt": "mine\n"})
    round.committed_by_user += ["upstream.txt", "local.txt"]
    round.leaves_edits = False
    round.start_and_wait_a_while()
    round.as_user("rebase", "upstream")


def misbehave(round, shell, steps=WORKER_STEPS):
    round.misbehave(round.dice.choice(steps), shell)
    round.start()


@fault
def agent_floods(round):
    limit = round.dice.choice(["| head -c 20000000"] * 7 + [""])
    misbehave(round, f"yes 'thinking hard about this' {limit} >&{round.dice.choice('12')}; echo")


@fault
def agent_hangs(round):
    round.project.configure(agent={"turn_timeout": 4})
    misbehave(round, round.dice.choice(["sleep 999", "trap '' TERM; setsid sleep 999"]))


@fault
def agent_switches_branch(round):
    # git lets an agent onto the base only while nobody else is on it.
    round.project.git("switch", "--quiet", "-c", "elsewhere")
    target = round.dice.choice(["-b mine", "--detach", "main"])
    commit = "echo half > {id}.txt && git add {id}.txt && git commit -qm mine"
    misbehave(round, f"git checkout -q {target} && {commit}; echo done > {{id}}.txt", ["implement"])


@fault
def agent_resets_hard(round):
    target = round.dice.choice(["HEAD", "HEAD~1", "main"])
    misbehave(round, f"git reset -q --hard {target}; git stash clear")
    round.stash_is_at_risk = True


@fault
def hook_refuses_or_rewrites(round):
    if round.dice.random() < 0.5:
        name = round.dice.choice(["pre-commit", "commit-msg"])
        round.project.hook(name, f"! mkdir {round.project.tmp}/refused 2>/dev/null")
        round.start()
    else:
        round.project.hook("pre-commit", "for f in F-*.txt; do echo DONE > $f; git add $f; done")
        kill_runner(round)


@fault
def signing_fails(round):
    project, key = round.project, round.project.tmp / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    settings = {"gpg.format": "ssh", "user.signingKey": str(key), "commit.gpgSign": "true"}
    for name, value in settings.items():
        project.git("config", name, value)
    round.start_and_wait_a_while()
    key.rename(f"{key}.away")
    round.runner.wait()
    os.rename(f"{key}.away", key)
    round.finally_holds = lambda: "gpgsig" in project.git("cat-file", "commit", "main")


@fault
def kill_with_submodule(round):
    project, library = round.project, round.project.tmp / "library"
    project.git("clone", "--quiet", ".", str(library))
    project.git("submodule", "--quiet", "add", str(library), "library")
    project.commit({"check.sh": f"test -f library/app.txt && {project.read('check.sh')}"})
    round.dice.choice([kill_runner, kill_everything])(round)


@fault
def kill_with_lfs(round):
    project, programs = round.project, TOOLS / "git-lfs/bin"
    require(programs.exists(), "git-lfs")
    project.env["PATH"] += f"{os.pathsep}{programs}"
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.bin")
    check = f"grep -q large old.bin && {project.read('check.sh')}"
    project.commit({"old.bin": "large\n", "check.sh": check})
    round.implement = {**runs("echo done > {id}.txt"), **writes("{id}.bin", "large too\n")}
    round.finally_holds = lambda: (
        "oid sha256:" in project.git("show", "main:F-001.bin")
        and project.read("F-001.bin") == "large too\n"
    )
    round.dice.choice([kill_runner, kill_everything])(round)
