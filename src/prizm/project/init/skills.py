"""The skills, under PrizmKit's names. They only call `prizm`, so the rules stay in code."""

from collections.abc import Iterator

from prizm.prompts import render

STAGES = {
    "prizmkit-plan": "start a Prizm task and plan it",
    "prizmkit-implement": "implement a planned Prizm task",
    "prizmkit-code-review": "review a Prizm task, or their own change with Prizm",
    "prizmkit-test": "run or add tests with Prizm",
    "prizmkit-retrospective": "record a change's lessons in the Prizm docs",
    "prizmkit-committer": "commit a finished Prizm task",
}
_OTHERS = {
    "prizmkit": "use Prizm or PrizmKit, and names no skill",
    "prizmkit-workflow": "take one requirement to a commit with Prizm",
    "prizmkit-init": "set Prizm up in this project",
    "prizmkit-prizm-docs": "check, build or update the Prizm docs",
    "prizmkit-deploy": "deploy or roll back with Prizm",
    "recovery-workflow": "finish interrupted Prizm work",
}
# For each kind of list: its planner, its workflow, and what it holds.
_LISTS = {
    "feature": ("feature-planner", "feature-workflow", "feature"),
    "bugfix": ("bug-planner", "bug-fix-workflow", "bug fix"),
    "refactor": ("refactor-planner", "refactor-workflow", "refactor"),
}


def skills() -> dict[str, str]:
    """The text of each skill's SKILL.md, by name."""
    return {
        name: f"---\nname: {name}\ndescription: Use when the user asks to {purpose}.\n---\n"
        f"{render(f'skills/{template}', kind=kind)}\n"
        for name, purpose, template, kind in _catalogue()
    }


def _catalogue() -> Iterator[tuple[str, str, str, str]]:
    for name, purpose in (STAGES | _OTHERS).items():
        yield name, purpose, name, ""
    yield "app-planner", "plan a new application with Prizm", "planner", "app"
    for kind, (planner, workflow, noun) in _LISTS.items():
        yield planner, f"write or extend Prizm's {noun} list", "planner", kind
        yield workflow, f"work out a {noun} and have Prizm do it", "workflow", kind
        purpose = f"start, watch or stop a run of Prizm's {noun} list"
        yield f"{kind}-pipeline-launcher", purpose, "launcher", kind
