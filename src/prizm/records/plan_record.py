"""`plan.md`, with the record of its review at the end."""

from prizm.lifecycle.documents import AUDIT_HEADING
from prizm.lifecycle.task import Task
from prizm.records.markdown import section
from prizm.records.review_report import adjudications


def plan_with_record(task: Task) -> str:
    review = task.review("plan")
    if not review.finished or not (review.responses or review.downgrade):
        return task.documents.plan
    downgrade, passed = review.downgrade, review.phase == "passed"
    fields = {
        "Capability Gate": "DOWNGRADED" if downgrade else "ENABLED",
        "Downgrade Reason": downgrade.reason if downgrade else "none",
        "Reviewer Responses": len(review.responses),
        "Convergence": review.convergence if passed else "not reached",
        "Final State Independently Rechecked": (
            downgrade.rechecked if downgrade else "yes" if passed else "no"
        ),
        "Unresolved Corrections": "; ".join(review.unresolved) or "none",
    }
    if downgrade and downgrade.convergence == "final-budget verification":
        fields["Capability Gate"] = "ENABLED"
    parts = [task.documents.plan, section(AUDIT_HEADING, fields)]
    for response in review.responses:
        parts += [section("### Adjudication", each) for each in adjudications(response)]
    return "\n".join(parts)
