"""What every command that runs tasks does before and after."""

import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal
lazy import termios

from prizm.cli.progress import Progress, say
from prizm.cli.signals import stopping_on_signals
from prizm.files import named_paths
from prizm.gates.setup import setup_command
from prizm.lifecycle.events import Hold
from prizm.lifecycle.task import Task
from prizm.project.config import Config
from prizm.project.stack import setup_caveat
from prizm.records.preview import commit_preview
from prizm.records.views import workspace_folder
from prizm.repo.repository import Repository
from prizm.runner.people import require_person
from prizm.runner.run import Run


@contextmanager
def open_run(
    repo: Repository,
    config: Config,
    authorised_by: Literal["flag", "list"] | None,
    jobs: int = 1,
    kind: type[Run] = Run,
) -> Iterator[Run]:
    require_person(repo, "run")
    progress = Progress()
    run = kind(repo, config, progress, authorised_by=authorised_by, jobs=jobs)
    if authorised_by is None and sys.stdin.isatty() and sys.stderr.isatty():
        run.confirm = lambda task, holds: _ask_at_terminal(run, progress, task, holds)
    say(f"Agent: {run.describe_agent()}.", err=True)
    say(describe_checks(repo, config, run.checks.test_command, run.mode), err=True)
    with stopping_on_signals(run), progress.showing():
        try:
            yield run
        finally:
            run.close()


def describe_checks(repo: Repository, config: Config, command: str | None, mode: str) -> str:
    """Says which commands were chosen, and what may keep them from working."""
    found = " (detected)"
    tests = f"`{command}`{found * (not config.checks.test)}" if command else "none found yet"
    setup = setup_command(config, repo.checkout) if mode == "worktree" else ""
    is_detected = config.workspace.setup is None
    lines = [f"Tests: {tests}." + f" Set-up: `{setup}`{found * is_detected}." * bool(setup)]
    if is_detected and (caveat := setup_caveat(repo.checkout, setup)):
        lines.append(caveat)
    for name in config.workspace.copy:
        if not named_paths(repo.checkout, name):
            lines.append(f"[workspace] copy names `{name}`, which is not in this checkout.")
    return "\n".join(lines)


def _ask_at_terminal(run: Run, progress: Progress, task: Task, holds: list[Hold]) -> bool:
    with progress.paused():
        if task.stage == "commit":
            say(f"\n{commit_preview(run.repo, task)}", err=True)
            question = f"Commit to {task.created.base_branch}?"
        else:
            folder = workspace_folder(run.repo, task) / task.created.artifact_dir
            say(f"\nThe spec and plan are in {folder}", err=True)
            question = "Go on?"
        for hold in holds:
            if hold.kind != "commit":
                say(f"Needs your approval: {hold.reason}", err=True)
        # A key pressed during the run is no answer to a preview that was not yet shown.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        while not run.should_stop():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                return sys.stdin.readline().strip().lower() in ("y", "yes")
    return False
