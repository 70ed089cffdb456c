"""Runs a receipt's checks again, on the commit as it is now."""

from functools import partial

from msgspec.structs import replace

from prizm.errors import PrizmError
from prizm.gates.benches import lease_bench
from prizm.gates.checks import Checks
from prizm.gates.results import Check
from prizm.gates.setup import SetupFailed
from prizm.lifecycle.events import CheckRun
from prizm.records.receipt import CheckResult, Receipt
from prizm.records.redaction import REDACTED, redact
from prizm.repo import trees


def rerun(checks: Checks, commit: str, receipt: Receipt) -> list[CheckRun]:
    """No earlier pass is trusted, and a failure gets a second run, as in the test stage."""
    repo = checks.repo
    lease = partial(lease_bench, repo, checks.config, trees.code_of(repo, commit), commit, _never)
    runs = []
    for recorded in receipt.checks:
        check = Check(recorded.name, _command(checks, recorded), recorded.cwd)
        try:
            run = checks.run_alone(check, lease, _never).run
            if run.outcome == "failed":
                again = checks.run_alone(check, lease, _never).run
                if again.outcome == "passed":
                    run = replace(again, flaky=[check.name])
        except SetupFailed as error:
            run = CheckRun(check.name, check.command, "unstartable", check.cwd, output=error.cause)
        runs.append(replace(run, command=recorded.command, output=redact(run.output)))
    return runs


def repeats(receipt: Receipt, runs: list[CheckRun]) -> bool:
    pairs = zip(receipt.checks, runs, strict=True)
    return all(run.outcome in ("passed", recorded.outcome) for recorded, run in pairs)


def _command(checks: Checks, recorded: CheckResult) -> str:
    if REDACTED not in recorded.command:
        return recorded.command
    configured = {extra.name: extra.command for extra in checks.config.checks.extra}
    if command := {**configured, "test": checks.test_command}.get(recorded.name):
        return command
    raise PrizmError(
        f"A credential was taken out of the command of the check `{recorded.name}`.",
        remedy="define that check in prizm.toml, so that it can be run again.",
    )


def _never() -> bool:
    return False
