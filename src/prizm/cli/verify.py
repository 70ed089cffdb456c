"""`prizm verify`."""

import os
import sys
from collections import Counter
from collections.abc import Iterator

import click
import msgspec

from prizm.cli.options import json_option
from prizm.errors import PrizmError
from prizm.gates.verification import Verified, commits_of, verify_commit
from prizm.lifecycle.events import CheckRun
from prizm.records.receipt import Receipt
from prizm.repo.repository import Repository
from prizm.text import counted, one_line, printable
lazy from prizm.gates import rerunning
lazy from prizm.gates.checks import Checks
lazy from prizm.project.config import load_config

WORDS = {"fits": "fits", "rebased": "rebased", "does_not_fit": "does not fit", "none": "no receipt"}


@click.command()
@click.argument("revisions", metavar="[REV|A..B]", default="HEAD")
@click.option("--rerun", is_flag=True, help="Also run each receipt's checks again.")
@click.option("--allow-missing", is_flag=True, help="Accept commits that have no receipt.")
@json_option
def verify(revisions: str, rerun: bool, allow_missing: bool, as_json: bool) -> None:
    """Check commits against their receipts."""
    repo = Repository.find()
    accepted = {"fits", "rebased", *["none"] * allow_missing}
    commits = commits_of(repo, revisions)
    reports = []
    for commit in commits:
        found = verify_commit(repo, commit)
        ok, runs = found.result in accepted, None
        if rerun and ok and found.receipt:
            ok, runs = _rerun(repo, commit, found.receipt)
        reports.append({**msgspec.to_builtins(found), "rerun": runs, "ok": ok})
        if not as_json:
            lines = _lines(found, runs or [], in_full=len(commits) == 1)
            click.echo(printable("\n    ".join(lines)))
    failed = sum(not report["ok"] for report in reports)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.encode({"ok": not failed, "commits": reports}) + b"\n")
    elif len(commits) != 1:
        counts = Counter(WORDS[report["result"]] for report in reports)
        tally = "".join(f", {word}: {count}" for word, count in counts.items())
        click.echo(f"{counted(len(commits), 'commit')}{tally}. Failed: {failed}.")
    if not allow_missing and any(report["result"] == "none" for report in reports):
        click.echo("To accept commits that people made, pass --allow-missing.", err=True)
    sys.exit(1 if failed else 0)


def _rerun(repo: Repository, commit: str, receipt: Receipt) -> tuple[bool, list[CheckRun]]:
    try:
        repo.committer()
    except PrizmError:
        # A checking worktree needs a throwaway commit, and CI machines seldom have an identity.
        for role in ("AUTHOR", "COMMITTER"):
            os.environ.update({f"GIT_{role}_NAME": "Prizm", f"GIT_{role}_EMAIL": "prizm@localhost"})
    config = load_config(repo.checkout)
    click.echo(f"Running the checks of {commit[:10]}", err=True)
    runs = rerunning.rerun(Checks(repo, config), commit, receipt)
    return rerunning.repeats(receipt, runs), runs


def _lines(found: Verified, runs: list[CheckRun], *, in_full: bool) -> Iterator[str]:
    yield f"{found.commit[:10]}  {WORDS[found.result]:<12}  {one_line(found.subject, 72)}"
    if found.reason:
        yield one_line(f"{found.reason[0].upper()}{found.reason[1:]}.")
    if in_full and found.receipt and found.result != "does_not_fit":
        yield from map(one_line, _contents(found.receipt))
    for run in runs:
        second = " on the second try" * bool(run.flaky)
        yield one_line(f"Run again: `{run.command}` {run.outcome}{second}")
        yield from (f"  {line}" for line in run.output.splitlines())


def _contents(receipt: Receipt) -> Iterator[str]:
    for check in receipt.checks:
        notes = [check.counts, check.flaky and f"flaky: {check.flaky}"]
        details = "; ".join(filter(None, [*notes, "in place" * receipt.in_place]))
        yield f"Check: `{check.command}` {check.outcome}{details and f' ({details})'}"
    if not receipt.checks:
        yield "Check: none ran"
    for review in receipt.reviews:
        how = "independently checked" if review.independent else f"downgraded: {review.downgrade}"
        yield f"Review of the {review.stage}: {counted(review.rounds, 'round')}, {how}"
    for change in receipt.test_changes:
        yield f"Test changed: {change.path} ({change.reason})"
    for allowed in receipt.authority:
        yield f"Authorised ({allowed.of}): {allowed.owner}, by {allowed.mode}"
    agent = receipt.agent
    dollars = f"${agent.cost_usd:.2f}" if agent.cost_usd else "no cost reported"
    cost = f"{counted(agent.turns, 'turn')}, {dollars}"
    yield f"Agent: {agent.name}, model {agent.model or 'unknown'}, {cost}"
