"""`review-report.md`. As a review goes on, its report only ever grows at the end."""

from collections.abc import Iterator

from prizm.lifecycle.answers import CodeReviewed, Decision, Finding, Ruling
from prizm.lifecycle.review import Downgrade, Phase, Response, Review, Round, count
from prizm.records.markdown import section
from prizm.text import counted

NEXT: dict[Phase, str] = {
    "own": "another round of the main review",
    "gate": "independent review",
    "response": "resume the same reviewer",
    "adjudicate": "adjudication",
    "passed": "final result",
    "unresolved": "a person decides",
    "exhausted": "stop at the round limit",
}
FALLBACK = {
    "strict downgrade": "the main review stands alone",
    "local-review fallback": "the main review runs again",
    "final-budget verification": "the worker verified its last repair",
}


def review_report(review: Review) -> str:
    parts = ["# Review Report\n", "## Status: IN_PROGRESS\n"]
    for entry in review.entries:
        match entry:
            case Round():
                parts += _round(entry)
            case Response():
                parts += _response(entry)
            case Downgrade():
                fields = {
                    "Reason": entry.reason,
                    "Fallback": FALLBACK[entry.convergence],
                    "Final State Independently Rechecked": entry.rechecked,
                }
                parts.append(section("## Independent Review Downgrade", fields))
    if review.finished:
        parts += _final(review)
    return "\n".join(parts)


def adjudications(response: Response) -> Iterator[dict[str, object]]:
    if response.opinion and response.adjudication:
        rulings = response.adjudication.decisions
        for correction, ruling in zip(response.opinion.corrections, rulings, strict=True):
            asked = f"{correction.target}: {correction.problem} ({correction.correction})"
            yield {"Correction": asked, **_ruling(ruling)}


def _ruling(ruling: Ruling | Finding) -> dict[str, object]:
    return {
        "Decision": ruling.decision,
        "Evidence": ruling.evidence,
        "Modification": ruling.modification or "none",
    }


def _counts(decided: list[Finding] | list[Ruling]) -> dict[str, int]:
    decisions: tuple[Decision, ...] = ("accepted", "rejected", "unresolved")
    return {decision.title(): count(decided, decision) for decision in decisions}


def _round(entry: Round) -> Iterator[str]:
    assert isinstance(entry.answer, CodeReviewed)
    findings = entry.answer.findings
    fields = {"Status": "COMPLETED", "Findings": len(findings), **_counts(findings)}
    yield section(f"## Main Review Round {entry.number}", {**fields, "Next": NEXT[entry.then]})
    for number, finding in enumerate(findings, 1):
        about = {"Target": finding.target, "Problem": finding.problem}
        yield section(f"### Finding {entry.number}.{number}", {**about, **_ruling(finding)})
    if entry.edited:
        yield _verification(count(findings, "accepted"), entry.answer.verification, entry.then)


def _response(entry: Response) -> Iterator[str]:
    if entry.opinion is None or entry.then == "adjudicate":
        return
    corrections = entry.opinion.corrections
    counts = _counts(entry.adjudication.decisions if entry.adjudication else [])
    fields: dict[str, object] = {"Result": entry.opinion.result, "Corrections": len(corrections)}
    fields.update(counts)
    if entry.opinion.result == "REVIEW_BLOCKED":
        fields["Unresolved"] = len(corrections)
        fields["Input Problems"] = "; ".join(f"{it.target}: {it.problem}" for it in corrections)
    heading = f"## Independent Review Round {entry.number}"
    yield section(heading, {**fields, "Next": NEXT[entry.then]})
    for adjudication in adjudications(entry):
        yield section("## Independent Adjudication", adjudication)
    if entry.adjudication and entry.edited:
        yield _verification(counts["Accepted"], entry.adjudication.verification, entry.then)


def _verification(fixed: int, verification: str, then: Phase) -> str:
    fields = {"Fixed Findings": fixed, "Verification": verification, "Next": NEXT[then]}
    return section("## Repair Verification", fields)


def _final(review: Review) -> Iterator[str]:
    tallies = []
    for entry in review.entries:
        if isinstance(entry, Round) and isinstance(entry.answer, CodeReviewed):
            tallies.append(_counts(entry.answer.findings))
        elif isinstance(entry, Response) and entry.adjudication:
            tallies.append(_counts(entry.adjudication.decisions))
    accepted, rejected, unresolved = (sum(tally[name] for tally in tallies) for name in tallies[0])
    fixed, passed = accepted, review.phase == "passed"
    if review.phase == "exhausted":
        # No round has looked at the last edit, so it does not count as a fix.
        fixed -= tallies[-1]["Accepted"]
        unresolved += fixed == accepted
    summary = _summary(review)
    verification = {"Status": "COMPLETED" if passed else "FAILED", "Evidence": summary}
    yield section("## Final Verification", verification)
    yield section(
        "## Final Result",
        {
            "Verdict": "PASS" if passed else "NEEDS_FIXES",
            "Main Review Rounds": len(review.rounds),
            "Accepted Findings": accepted,
            "Fixed Findings": fixed,
            "Rejected Findings": rejected,
            "Unresolved Findings": unresolved,
            "Summary": summary,
        },
    )


def _summary(review: Review) -> str:
    rounds = counted(len(review.rounds), "round")
    if review.phase == "exhausted":
        return f"The last edit is unreviewed, and the main review has used its {rounds}."
    if review.phase == "unresolved":
        return f"Unresolved: {'; '.join(review.unresolved)}"
    return f"The main review converged in {rounds}. Independent review: {assurance(review)}."


def assurance(review: Review) -> str:
    """Whether the final state of a passed review was independently checked, and if not, why."""
    if review.downgrade:
        return f"final state not checked, because {review.downgrade.reason}"
    responses = counted(len(review.responses), "response")
    return f"final state checked ({responses}, {review.convergence})"
