"""`prizm doctor`: checks what a run depends on, without spending anything."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from prizm.agents.base import Turn
from prizm.agents.registry import choose_agent
from prizm.cli.progress import say
from prizm.cli.session import describe_checks
from prizm.errors import PrizmError
from prizm.gates.benches import lease_bench
from prizm.gates.checks import Checks, is_red
from prizm.lifecycle.replies import Brief
from prizm.project.config import FILE_NAME, Config, load_config
from prizm.records.test_report import describe_run
from prizm.repo import trees
from prizm.repo.git import own_environment
from prizm.repo.repository import Repository
from prizm.runner.review_input import reviewer_probe
from prizm.text import tail

# A mark ("ok", "note" or "FAIL") and what was found.
type Finding = tuple[str, str]


@click.command()
def doctor() -> None:
    """Check git, the agent, its login and the test command."""
    repo = Repository.find()
    config = load_config(repo.checkout)
    found = (repo.checkout / FILE_NAME).exists()
    say(f"ok    {FILE_NAME} is valid" if found else f"ok    no {FILE_NAME}, so defaults apply")
    examinations: list[Callable[[Repository, Config], Iterator[Finding]]] = [_git, _agent, _tests]
    marks = []
    for examine in examinations:
        for mark, text in _findings(examine(repo, config)):
            marks.append(mark)
            say(f"{mark:<5} " + text.replace("\n", "\n      "))
    sys.exit(1 if "FAIL" in marks else 0)


def _findings(examination: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from examination
    except PrizmError as error:
        yield "FAIL", str(error)


def _git(repo: Repository, config: Config) -> Iterator[Finding]:
    yield "ok", f"git {repo.git_version()}"
    yield "ok", f"commits go on `{repo.base_branch(None)}`, as {repo.committer()}"


def _agent(repo: Repository, config: Config) -> Iterator[Finding]:
    agent = choose_agent(config.agent, repo.checkout, repo.worktrees.parent / "agents")
    yield "ok", f"agent: {agent.name} (`{' '.join(agent.command)}`)"
    account = agent.account(own_environment())
    if account.remedy:
        raise PrizmError(f"login: {account.description}", remedy=account.remedy)
    yield "ok", f"billing: {account.description}"
    if config.agent.sandbox and agent.has_sandbox(own_environment()):
        yield "ok", "sandbox: the worker's commands run in the CLI's own"
    else:
        yield "note", "sandbox: none, so the worker's commands run as you (see docs/agents.md)"
    with tempfile.TemporaryDirectory() as cwd, tempfile.TemporaryDirectory() as folder:
        request = reviewer_probe(Brief("T-000", "feature", "doctor", "doctor"), config.agent.model)
        turn = Turn(request=request, cwd=Path(cwd), folder=Path(folder), env=own_environment())
        proofs = agent.prove_reviewer(turn)
    for proof in proofs:
        verdict = "proven" if proof.holds else "NOT proven, so reviews will be downgraded"
        text = f"reviewer, {proof.capability}: {verdict} ({proof.evidence})"
        yield "ok" if proof.holds else "note", text


def _tests(repo: Repository, config: Config) -> Iterator[Finding]:
    checks = Checks(repo, config)
    if not checks.test_command and not config.checks.extra:
        yield "note", "no test command yet: a task that adds no tests waits for `prizm approve`"
        return
    yield "ok", describe_checks(repo, config, checks.test_command, "worktree")
    tip = repo.require_tip(repo.base_branch(None))
    tree = trees.code_of(repo, tip)
    say("      running the checks on a clean copy of the last commit…", err=True)
    runs = checks.run_all(
        tree, [], lambda: lease_bench(repo, config, tree, tip, lambda: False), lambda: False
    )
    for run in runs:
        mark = "FAIL" if is_red(run) else "ok" if run.outcome == "passed" else "note"
        yield mark, f"{run.name}: {describe_run(run)}\n{tail(run.output, 800)}".rstrip()
    if any(map(is_red, runs)):
        remedy = "make them pass in a fresh clone, or set [checks] test and [workspace] setup."
        raise PrizmError(
            "Until the checks pass, only a task that fixes them can land.", remedy=remedy
        )
