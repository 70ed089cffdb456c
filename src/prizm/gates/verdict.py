"""The test stage's judgement of one candidate tree."""

from typing import Literal

from prizm.gates.blame import flaky_findings, inherited_failures, names_every_failure
from prizm.gates.checks import Checks
from prizm.gates.integrity.gate import integrity_findings
from prizm.gates.proof import proof_finding
from prizm.gates.results import Result
from prizm.gates.secrets import scanning
from prizm.gates.setup import SetupFailed, affects_setup
from prizm.gates.trial import Candidate, Trial, describe_failure
from prizm.lifecycle.events import Checked
from prizm.text import listed

__all__ = ["Candidate", "judge"]


def judge(checks: Checks, candidate: Candidate) -> Checked:
    with scanning(checks.repo, candidate.onto, candidate.tree, checks.config.guards) as with_scan:
        return with_scan(_judge(checks, candidate))


def _judge(checks: Checks, candidate: Candidate) -> Checked:
    trial = Trial(checks, candidate)
    try:
        results = trial.run_candidate()
    except SetupFailed as error:
        command = checks.config.workspace.setup or ""
        if inputs := [path for path in trial.changed if affects_setup(path, command)]:
            return Checked(trial.tree, [], "failed", error.cause, inputs)
        return Checked(trial.tree, [], "blocked", error.cause)
    is_red = any(result.red for result in results)
    return _judge_red(trial, results) if is_red else _judge_green(trial, results)


def _judge_red(trial: Trial, results: list[Result]) -> Checked:
    runs, red = [result.run for result in results], [result for result in results if result.red]
    detail = "\n\n".join(map(describe_failure, red))
    if all(_cannot_run_on_base_either(trial, result) for result in red):
        detail = f"The checks cannot run on the base either. {detail}"
        return Checked(trial.tree, runs, "blocked", detail)
    inherited = [inherited_failures(trial, result) for result in red]
    if not any(inherited):
        return Checked(trial.tree, runs, "failed", detail)
    note = f"These fail on the base too: {listed([name for each in inherited for name in each])}."
    only_the_bases = trial.task.created.brief.kind != "bugfix" and all(
        names_every_failure(result) and names == result.failed
        for result, names in zip(red, inherited, strict=True)
    )
    outcome: Literal["base_failed", "failed"] = "base_failed" if only_the_bases else "failed"
    return Checked(trial.tree, runs, outcome, f"{note}\n{detail}", gates=[note])


def _judge_green(trial: Trial, results: list[Result]) -> Checked:
    runs = [result.run for result in results]
    test = next((run for run in runs if run.name == "test"), None)
    tested = any(run.outcome == "passed" for run in ([test] if test else runs))
    findings = [*flaky_findings(trial, results), *integrity_findings(trial, results)]
    if tested and trial.task.created.brief.kind == "bugfix":
        findings.append(proof_finding(trial, results))
    notes = list(dict.fromkeys(finding.note for finding in findings))
    if refused := [finding for finding in findings if finding.refusal]:
        detail = "\n\n".join(f"{finding.note} {finding.refusal}" for finding in refused)
        paths = sorted({path for finding in refused for path in finding.paths})
        return Checked(trial.tree, runs, "refused", detail, paths, gates=notes)
    return Checked(
        trial.tree,
        runs,
        "passed" if tested else "no_tests",
        holds=[finding.hold for finding in findings if finding.hold],
        needed_test_changes=sorted({path for finding in findings for path in finding.declared}),
        gates=notes,
    )


def _cannot_run_on_base_either(trial: Trial, result: Result) -> bool:
    outcome = result.run.outcome
    return outcome in ("unstartable", "timeout") and trial.base(result.check).run.outcome == outcome
