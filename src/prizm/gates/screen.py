"""The cheap gates. They run before any review is paid for."""

import re
from collections import Counter

from prizm.gates import secrets
from prizm.gates.debris import debris
from prizm.gates.runners.patterns import matches
from prizm.lifecycle.events import Hold, Repair, Screened
from prizm.lifecycle.task import Task
from prizm.project.config import FILE_NAME, Config, GuardsConfig
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.text import listed

# These decide what is checked and what an agent may do. In lower case, as they are compared.
PROTECTED = [
    f"/{FILE_NAME}",
    *(".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows"),
    *("*.gitlab-ci.yml", ".gitlab/ci", ".circleci", ".buildkite", ".travis.yml", ".drone.yml"),
    *(".woodpecker*", "jenkinsfile", "azure-pipelines*", ".azure-pipelines"),
    *("bitbucket-pipelines.yml", ".cirrus.yml", "appveyor.yml", ".appveyor.yml", ".semaphore"),
    *(".claude/settings*.json", ".codebuddy/settings*.json", ".gemini/settings.json", ".mcp.json"),
    *(".codex/config.toml", ".codex/rules", ".pi/settings.json", "opencode.json*"),
]
# A row of equals signs alone may underline a heading, so only the outer markers count.
_MARKER = re.compile(rb"^(?:<{7}|>{7}) [^\r\n]*", re.MULTILINE)
_FENCED = re.compile(rb"^(```|~~~).*?^\1", re.MULTILINE | re.DOTALL)
# How git labels the conflicts of Prizm's own merges, and those of a stash.
_REAL_LABEL = re.compile(rb"^[<>]{7} (?:[0-9a-f]{40}|Stashed changes)", re.MULTILINE)


def screen(repo: Repository, config: Config, task: Task) -> Screened:
    assert task.snapshot
    old, new = trees.code_of(repo, task.snapshot.base), task.snapshot.code
    refusal = refusal_of(repo, old, new, config.guards, task.snapshot.strays)
    return Screened(refusal) if refusal else Screened(holds=holds_of(repo, old, new, config.guards))


def refusal_of(
    repo: Repository, old: str, new: str, guards: GuardsConfig, strays: list[str]
) -> Repair | None:
    found = debris(repo, old, new, guards)
    # Debris can be too large to read, and must go in any case.
    files = [] if found else secrets.edited_files(repo, old, new)
    files = [file for file in files if not matches(file.path, guards.allow)]
    found |= {
        "These hold a git repository of their own, or edits inside a submodule, which a commit "
        "here cannot carry. Remove the inner .git, or undo the submodule's edits": strays,
        "Conflict markers are left in": [file.path for file in files if _has_new_markers(file)],
    }
    reasons = [f"{reason}: {listed(paths)}." for reason, paths in found.items() if paths]
    paths = [path for paths in found.values() for path in paths]
    if secrets.has_familiar_shape(files) and (
        leak := secrets.refusal(secrets.new_secrets(repo, old, new, guards))
    ):
        reasons.append(leak.detail)
        paths += leak.paths
    return Repair("gate", "\n".join(reasons), paths) if reasons else None


def holds_of(repo: Repository, old: str, new: str, guards: GuardsConfig) -> list[Hold]:
    protected = [
        path
        for path in trees.changed_paths(repo, old, new)
        if matches(path.lower(), PROTECTED) or matches(path, guards.protect)
    ]
    reason = f"the change touches what only a person may change ({listed(protected, 50)})"
    return [Hold("protected", reason)] if protected else []


def _has_new_markers(file: secrets.Edited) -> bool:
    def markers(content: bytes) -> Counter[bytes]:
        if file.path.lower().endswith((".md", ".mdx", ".markdown")):
            # A page about conflicts shows one in a code block.
            content = _FENCED.sub(lambda it: it[0] if _REAL_LABEL.search(it[0]) else b"", content)
        return Counter(_MARKER.findall(content))

    return b"\0" not in file.new[:8000] and bool(markers(file.new) - markers(file.old))
