"""`prizm demo`."""

import os
import shlex
import tempfile
from pathlib import Path

import click

from prizm.cli.progress import say
from prizm.cli.running import run_requirement
from prizm.demo.sample import REQUIREMENT, make_sample
from prizm.records.views import artifacts_of
from prizm.repo.repository import Repository


@click.command()
def demo() -> None:
    """Watch a task go through the lifecycle. Needs no agent, account or network."""
    root = Path(tempfile.mkdtemp(prefix="prizm-demo-"))
    folder = root / "wordcount"
    folder.mkdir()
    make_sample(folder)
    # Everything that the demo makes stays in one folder.
    os.environ.update(PRIZM_HOME=str(root / "worktrees"), USE_WORKTREE="1")
    say(
        "The agent in this demo is scripted: no model is called, and its answers are fixed.\n"
        "The rest is real. Its first attempt has a bug, which the tests will catch.\n\n"
        f'$ prizm run "{REQUIREMENT}" --yes'
    )
    repo = Repository.find(folder)
    task = run_requirement(repo, REQUIREMENT, yes=True)
    if not task.landed:
        raise SystemExit(1)
    say("\n$ git show -- wordcount.py")
    say(repo.git("show", "--no-color", "--format=%h %s", "--", "wordcount.py"))
    for name in ("review-report.md", "test-report.md"):
        say(f"\n$ cat {task.created.artifact_dir}/{name}\n{artifacts_of(task)[name].rstrip()}")
    say(f"\nLook around: cd {shlex.quote(str(folder))} && prizm log {task.id}")
