"""What the commands that use the agent outside a task share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from prizm.cli.progress import Progress, say
from prizm.cli.signals import stopping_on_signals
from prizm.project.config import load_config
from prizm.repo.repository import Repository
from prizm.runner.errand import ErrandFailed
from prizm.runner.run import Run


def open_agent(repo: Repository) -> Run:
    run = Run(repo, load_config(repo.checkout), Progress(), authorised_by=None)
    say(f"Agent: {run.agent.name}, billing {run.account.description}.", err=True)
    return run


@contextmanager
def agent_at_work(run: Run) -> Iterator[None]:
    try:
        with stopping_on_signals(run):
            yield
    except ErrandFailed as failure:
        say(f"prizm: {failure}", err=True)
        sys.exit(1)
    finally:
        if run.spent_usd:
            say(f"Spent ${run.spent_usd:.2f}.", err=True)
