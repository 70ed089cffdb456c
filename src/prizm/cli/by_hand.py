"""`prizm review` and `prizm test`: one stage alone, on a change that the user made by hand."""

import sys
import tempfile
from pathlib import Path

import click

from prizm.cli.conversation import begin, host_options
from prizm.cli.progress import say
from prizm.cli.running import show_result
from prizm.cli.session import open_run
from prizm.errors import PrizmError
from prizm.gates.benches import lease_bench
from prizm.gates.checks import Checks
from prizm.lifecycle.events import Goal, Snapshot
from prizm.project.config import AgentName, load_config
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.records.test_report import describe_run
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.repo.snapshots import Snapshots, snapshot_of
from prizm.repo.worktree import Worktree
from prizm.runner.conversation import Host, with_host
from prizm.runner.creation import create_in_checkout
from prizm.runner.driver import drive
from prizm.runner.people import require_person
from prizm.text import tail

ADD_TESTS = """\
Add the tests that {subject} lacks
Cover what it promises, with its failure paths and boundaries. Add no test that would pass if \
the behaviour broke. Leave the product's code as it is: if a test shows a bug, ask the user."""

here_option = click.option(
    "--here", is_flag=True, help="The conversation that you are in does the work."
)


@click.command()
@click.argument("purpose", default="Review the user's uncommitted change")
@here_option
@host_options
def review(purpose: str, here: bool, agent: AgentName | None, model: str | None) -> None:
    """Review your uncommitted change, and repair what is found. Nothing is committed."""
    repo = Repository.find()
    _require_change(repo, "make the change first.")
    _work_on(repo, purpose, "review", Host(agent, model), here=here)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--add", is_flag=True, help="Have the agent add the tests that PATHS lack.")
@here_option
@host_options
def test(
    paths: tuple[Path, ...], add: bool, here: bool, agent: AgentName | None, model: str | None
) -> None:
    """Run the checks on a clean copy of your files, uncommitted edits included."""
    repo = Repository.find()
    if not add:
        if paths or here:
            raise click.UsageError("PATHS and --here go with --add.")
        sys.exit(0 if _check(repo) else 1)
    if not paths:
        _require_change(repo, "name the files or folders that need tests.")
    subject = ", ".join(map(repo.relative, paths)) or "the uncommitted change"
    _work_on(repo, ADD_TESTS.format(subject=subject), "tests", Host(agent, model), here=here)


def _work_on(repo: Repository, description: str, goal: Goal, host: Host, *, here: bool) -> None:
    require_person(repo, "review" if goal == "review" else "test --add")
    config = load_config(repo.checkout)

    def create() -> TaskFolder:
        return create_in_checkout(
            repo, description, "feature", quick=False, goal=goal, adopts_edits=True
        )

    if here:
        begin(repo, create(), host)
        return
    with open_run(repo, with_host(config, host), None) as run:
        folder = create()
        with folder.claimed():
            task = drive(run, folder, Journal(folder.journal))
    show_result(run, task)
    sys.exit(0 if task.cleaned_up else 1)


def _files(repo: Repository) -> Snapshot:
    head = repo.require_tip(repo.base_branch(None))
    with tempfile.TemporaryDirectory() as scratch:
        tree, _ = Snapshots(Worktree(repo, repo.checkout), "", Path(scratch)).read(head, ())
    return snapshot_of(repo, head, tree)


def _require_change(repo: Repository, remedy: str) -> None:
    if _files(repo).empty:
        raise PrizmError("The checkout has no uncommitted change.", remedy=remedy)


def _check(repo: Repository) -> bool:
    config, files = load_config(repo.checkout), _files(repo)
    changed = trees.changed_paths(repo, trees.code_of(repo, files.base), files.code)
    runs = Checks(repo, config).run_all(
        files.code,
        changed,
        lambda: lease_bench(repo, config, files.code, files.base, lambda: False),
        lambda: False,
    )
    for run in runs:
        say(f"{run.name}: {describe_run(run)}\n{tail(run.output, 4000)}".rstrip())
    if not runs:
        say("No tests ran: there is no test command. Set [checks] test in prizm.toml.")
    return bool(runs) and all(run.outcome == "passed" for run in runs)
