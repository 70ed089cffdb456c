"""`test-report.md`: what ran, on which tree, with what result."""

from collections.abc import Iterator

from prizm.lifecycle.events import Checked, CheckRun
from prizm.lifecycle.task import Task
from prizm.records.markdown import fenced, section

RESULTS = {
    "passed": ("TEST_PASS", "Every check passed."),
    "no_tests": ("TEST_BLOCKED", "No tests ran, so the change is untested."),
    "failed": ("TEST_FAIL", "A check failed."),
    "refused": ("TEST_FAIL", "A gate refused the change."),
    "base_failed": ("TEST_FAIL", "Tests fail that also fail on the base."),
    "blocked": ("TEST_BLOCKED", "The checks could not run."),
}


def test_report(task: Task) -> str:
    if not task.checks:
        return ""
    last = task.checks[-1]
    result, summary = RESULTS[last.outcome]
    in_place = task.created.mode == "branch"
    fields = {
        "Result": result,
        "Summary": summary,
        "Tree": f"{last.tree} (without .prizmkit/)",
        "Checked In": "the user's checkout" if in_place else "a checking worktree",
        "Repairs": task.repairs,
    }
    if task.reformatted:
        fields["Reformatted By A Commit Hook After Review"] = ", ".join(task.reformatted)
    parts = ["# Test Report\n", section("## Final Result", fields)]
    # Output is shown only for a failure, so none of it ends up in a commit.
    if last.outcome not in ("passed", "no_tests"):
        parts.append(fenced(last.detail))
    parts += ["## Native Test Execution\n", *_executions(task)]
    if task.implementation and task.implementation.coverage:
        claims = {
            f"Criterion {number}": f"{each.criterion} → {', '.join(each.tests) or 'no test'}"
            for number, each in enumerate(task.implementation.coverage, 1)
        }
        parts.append(section("## Coverage Claimed By The Implementer", claims))
    if task.test_changes:
        declared = {
            f"Change {number}": f"{path}: {reason}"
            for number, (path, reason) in enumerate(task.test_changes.items(), 1)
        }
        parts.append(section("## Declared Changes To Existing Tests", declared))
    return "\n".join(parts)


def describe_run(run: CheckRun) -> str:
    details = [run.counts, f"{run.seconds:.1f} s"]
    if run.exit_code:
        details.append(f"exit {run.exit_code}")
    if run.cached:
        details.append("an earlier run on the same tree")
    if run.flaky:
        details.append(f"flaky, passed only when rerun: {', '.join(run.flaky)}")
    where = "" if run.cwd == "." else f" in {run.cwd}"
    outcome = "no tests ran" if run.outcome == "no_tests" else run.outcome
    return f"`{run.command}`{where}: {outcome} ({'; '.join(filter(None, details))})"


def _executions(task: Task) -> Iterator[str]:
    if task.base_check:
        yield section("### Base", _runs(task.base_check.tree, task.base_check.runs))
    for number, checked in enumerate(task.checks, 1):
        yield section(f"### Run {number}", _runs(checked.tree, checked.runs) | _gates(checked))


def _runs(tree: str, runs: list[CheckRun]) -> dict[str, str]:
    described = {
        f"Check {number}": f"{run.name}, {describe_run(run)}" for number, run in enumerate(runs, 1)
    }
    return {"Tree": tree, **(described or {"Checks": "none ran"})}


def _gates(checked: Checked) -> dict[str, str]:
    return {f"Gate {number}": finding for number, finding in enumerate(checked.gates, 1)}
