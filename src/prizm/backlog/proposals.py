"""What a planner proposes, and its form as the entries of a list."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

PlanKind = Literal["app", "feature", "bugfix", "refactor"]


class Feature(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    description: str
    acceptance_criteria: list[str]
    complexity: Literal["low", "medium", "high"]
    priority: Literal["critical", "high", "medium", "low"] = "medium"
    dependencies: list[str] = []

    def __post_init__(self) -> None:
        texts = [self.id, self.title, self.description, *(self.acceptance_criteria or [""])]
        if not all(map(str.strip, texts)):
            raise ValueError("id, title, description and acceptance_criteria may not be empty")

    def entry(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        fields["estimated_complexity"] = fields.pop("complexity")
        return fields


class Bug(Feature, frozen=True, kw_only=True):
    reproduction_steps: list[str] = []
    error_message: str = ""
    affected_modules: list[str] = []

    def entry(self) -> dict[str, Any]:
        fields = super().entry()
        evidence = {key: fields.pop(key) for key in ("error_message", "reproduction_steps")}
        source = {"type": "log_pattern" if self.error_message else "user_report"}
        return fields | {"error_source": source | {key: it for key, it in evidence.items() if it}}


class Refactor(Feature, frozen=True, kw_only=True):
    type: Literal["extract", "rename", "restructure", "simplify", "decouple", "migrate"]
    files: list[str] = []
    new_tests_needed: list[str] = []

    def entry(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        fields["scope"] = {"files": fields.pop("files"), "modules": []}
        needed = fields.pop("new_tests_needed")
        fields["behavior_preservation"] = {"strategy": "test-gate", "new_tests_needed": needed}
        return fields


class Features(Struct, frozen=True, kw_only=True):
    tasks: list[Feature]
    summary: str = ""


class Bugs(Struct, frozen=True, kw_only=True):
    tasks: list[Bug]
    summary: str = ""


class Refactors(Struct, frozen=True, kw_only=True):
    tasks: list[Refactor]
    summary: str = ""


class App(Features, frozen=True, kw_only=True):
    language: str
    brief: list[str]
    decisions: list[str] = []
    rules: list[str] = []


Proposal = Features | Bugs | Refactors
PROPOSALS: dict[PlanKind, type[Proposal]] = {
    "app": App,
    "feature": Features,
    "bugfix": Bugs,
    "refactor": Refactors,
}
