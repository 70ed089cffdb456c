"""One execution of a review: the worker's own rounds, then the independent reviewer.

The plan and the code go through this same protocol, and differ only in their limits.
"""

from typing import Literal

from msgspec import Struct

from prizm.lifecycle.answers import (
    Adjudicated,
    CodeReviewed,
    Decision,
    Finding,
    Opinion,
    PlanReviewed,
    Ruling,
)
from prizm.lifecycle.events import ReviewStage

MAX_ROUNDS = {"plan": 2, "code": 10}
MAX_RESPONSES = {"plan": 2, "code": 5}
QUICK_REASON = "--quick leaves the independent review out"

Phase = Literal["own", "gate", "response", "adjudicate", "passed", "unresolved", "exhausted"]
Convergence = Literal[
    "no correction",
    "all rejected",
    "final-budget verification",
    "local-review fallback",
    "strict downgrade",
]


class Round(Struct, frozen=True):
    number: int
    answer: PlanReviewed | CodeReviewed
    edited: bool
    then: Phase


class Response(Struct):
    number: int
    # None if the answer was malformed.
    opinion: Opinion | None
    adjudication: Adjudicated | None = None
    edited: bool = False
    then: Phase = "adjudicate"


class Downgrade(Struct, frozen=True):
    reason: str
    convergence: Convergence
    rechecked: Literal["no", "not applicable"]


class Review(Struct):
    stage: ReviewStage
    # The content that the review is current for. Only its own steps move this along.
    subject: str
    independent: bool
    phase: Phase = "own"
    entries: list[Round | Response | Downgrade] = []
    # The content that the last finished round or response judged or left.
    judged: str = ""
    evidence: list[str] = []
    session: str | None = None
    # The reviewer was created on a machine that the task has left.
    stranded: bool = False
    shown: list[str] = []
    # The declared test changes that the reviewer was last given.
    saw_test_changes: list[str] = []
    unresolved: list[str] = []

    @property
    def rounds(self) -> list[Round]:
        return [entry for entry in self.entries if isinstance(entry, Round)]

    @property
    def responses(self) -> list[Response]:
        return [entry for entry in self.entries if isinstance(entry, Response)]

    @property
    def downgrade(self) -> Downgrade | None:
        return next((entry for entry in self.entries if isinstance(entry, Downgrade)), None)

    @property
    def last_opinion(self) -> Opinion | None:
        return next((each.opinion for each in reversed(self.responses) if each.opinion), None)

    @property
    def finished(self) -> bool:
        return self.phase in ("passed", "unresolved", "exhausted")

    @property
    def independently_checked(self) -> bool:
        return self.phase == "passed" and self.downgrade is None

    @property
    def convergence(self) -> Convergence:
        if self.downgrade:
            return self.downgrade.convergence
        return "all rejected" if self.responses[-1].adjudication else "no correction"

    def record_round(self, answer: PlanReviewed | CodeReviewed) -> None:
        edited, self.judged = self.subject != self.judged, self.subject
        number = len(self.rounds) + 1
        rounds_left = number < MAX_ROUNDS[self.stage]
        if isinstance(answer, PlanReviewed):
            self.unresolved = [
                each.problem
                for each in answer.findings
                if each.severity == "BLOCKER" and not each.fixed
            ]
            fixed = any(each.fixed and each.severity != "OPTIONAL" for each in answer.findings)
            converged = not (rounds_left and (edited or fixed))
        else:
            self.unresolved = [
                f"{each.target}: {each.problem}"
                for each in answer.findings
                if each.decision == "unresolved"
            ]
            converged = not edited and not count(answer.findings, "accepted")
        if self.unresolved:
            self.phase = "unresolved"
        elif not converged:
            self.phase = "own" if rounds_left else "exhausted"
        else:
            self.phase = "passed" if self.downgrade else "gate"
        self.entries.append(Round(number, answer, edited, self.phase))
        if self.phase == "gate" and not self.independent:
            self.give_up_reviewer(QUICK_REASON)

    def record_response(self, opinion: Opinion | None) -> None:
        response = Response(len(self.responses) + 1, opinion)
        self.entries.append(response)
        if opinion and opinion.result == "NO_CORRECTION_NEEDED":
            self.phase, self.judged = "passed", self.subject
        elif opinion and opinion.result == "CORRECTION_NEEDED":
            self.phase, self.judged = "adjudicate", self.subject
        elif response.number == MAX_RESPONSES[self.stage]:
            fault = "blocked" if opinion else "malformed"
            self.give_up_reviewer(f"the reviewer's last allowed response was {fault}")
        response.then = self.phase

    def record_adjudication(self, answer: Adjudicated) -> None:
        response = self.responses[-1]
        assert response.opinion
        response.adjudication, response.edited = answer, self.subject != self.judged
        self.unresolved = [
            f"{correction.target}: {correction.problem}"
            for correction, ruling in zip(
                response.opinion.corrections, answer.decisions, strict=True
            )
            if ruling.decision == "unresolved"
        ]
        if self.unresolved:
            self.phase = "unresolved"
        elif not response.edited:
            self.phase = "passed"
        elif response.number < MAX_RESPONSES[self.stage]:
            self.phase = "response"
        else:
            reason = f"the last of {response.number} allowed responses caused a repair"
            self.entries.append(Downgrade(reason, "final-budget verification", "no"))
            self.phase = "passed"
        response.then = self.phase

    def give_up_reviewer(self, reason: str) -> None:
        """Strict downgrade: no other reviewer takes its place in this execution."""
        unchecked_edit = self.subject != self.judged
        if unchecked_edit and len(self.rounds) < MAX_ROUNDS[self.stage]:
            self.phase, self.judged = "own", self.subject
            self.entries.append(Downgrade(reason, "local-review fallback", "no"))
            return
        # A plan passes on its last round's fix as well, but code needs a round that edits nothing.
        self.phase = "exhausted" if unchecked_edit and self.stage == "code" else "passed"
        rechecked: Literal["no", "not applicable"] = "no" if self.responses else "not applicable"
        self.entries.append(Downgrade(reason, "strict downgrade", rechecked))


def count(decided: list[Finding] | list[Ruling], decision: Decision) -> int:
    return sum(each.decision == decision for each in decided)
