"""The answer that each step expects. One definition gives both its validation and its schema."""

from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct

from prizm.lifecycle.replies import Step

Decision = Literal["accepted", "rejected", "unresolved"]


class Question(Struct, frozen=True):
    question: str


class TestChange(Struct, frozen=True):
    path: str
    reason: str


class Summary(Struct, frozen=True):
    summary: str


class Coverage(Struct, frozen=True):
    criterion: str
    tests: list[str]


class Repaired(Struct, frozen=True):
    summary: str
    test_changes: list[TestChange] = []


class Implemented(Repaired, frozen=True):
    commit_subject: str = ""
    coverage: list[Coverage] = []


class PlanFinding(Struct, frozen=True):
    severity: Literal["BLOCKER", "SHOULD_FIX", "OPTIONAL"]
    problem: str
    fixed: bool


class PlanReviewed(Struct, frozen=True):
    findings: list[PlanFinding]


class Finding(Struct, frozen=True):
    target: str
    problem: str
    decision: Decision
    evidence: str
    modification: str = ""


class CodeReviewed(Struct, frozen=True):
    findings: list[Finding]
    verification: str = ""
    test_changes: list[TestChange] = []


class Correction(Struct, frozen=True, forbid_unknown_fields=True):
    target: str
    problem: str
    evidence: str
    correction: str


class Opinion(Struct, frozen=True):
    """The independent reviewer's answer."""

    result: Literal["NO_CORRECTION_NEEDED", "CORRECTION_NEEDED", "REVIEW_BLOCKED"]
    corrections: list[Correction]
    summary: str = ""

    def __post_init__(self) -> None:
        if self.result == "NO_CORRECTION_NEEDED" and self.corrections:
            raise ValueError(f"{self.result} allows no corrections")
        if self.result != "NO_CORRECTION_NEEDED" and not self.corrections:
            raise ValueError(f"{self.result} needs at least one correction")


class Ruling(Struct, frozen=True):
    decision: Decision
    evidence: str
    modification: str = ""


class Adjudicated(Struct, frozen=True):
    decisions: list[Ruling]
    verification: str = ""
    test_changes: list[TestChange] = []


Answer = Question | Summary | Repaired | PlanReviewed | CodeReviewed | Opinion | Adjudicated

ANSWER_TYPES: dict[Step, type[Answer]] = {
    "plan": Summary,
    "plan_review": PlanReviewed,
    "implement": Implemented,
    "code_review": CodeReviewed,
    "independent_review": Opinion,
    "adjudicate": Adjudicated,
    "repair": Repaired,
    "retrospective": Summary,
}


def parse_answer(step: Step, raw: Any) -> Answer:
    """Raises `msgspec.ValidationError`."""
    raw = without_nulls(raw)
    question = raw.get("question") if isinstance(raw, dict) else None
    if step != "independent_review" and isinstance(question, str) and question.strip():
        return Question(question.strip())
    answer: Answer = msgspec.convert(raw, ANSWER_TYPES[step])
    return answer


def answer_schema(step: Step) -> dict[str, Any]:
    return schema_of(ANSWER_TYPES[step], may_ask=step != "independent_review")


@cache
def schema_of(answer: type, *, may_ask: bool) -> dict[str, Any]:
    whole = msgspec.json.schema(answer)
    schema: dict[str, Any] = _inlined(whole, whole["$defs"])
    if may_ask:
        # Nothing can be required, as a question may come alone and models reject a top-level anyOf.
        schema["properties"]["question"] = {"type": "string"}
        del schema["required"]
    return schema


def without_nulls(value: Any) -> Any:
    """Providers with strict schemas send null for whatever is left out."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inlined(definitions[node["$ref"].rpartition("/")[2]], definitions)
    noise = ("title", "description", "default")
    kept = {key: _inlined(value, definitions) for key, value in node.items() if key not in noise}
    if fields := node.get("properties"):
        # A field may be called `title` or `description`, and is then no noise.
        kept["properties"] = {name: _inlined(it, definitions) for name, it in fields.items()}
    return {"type": "string", **kept} if "enum" in kept else kept
