"""`prizm.toml`: every key, its default and its validation."""

import re
import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from prizm.errors import PrizmError
from prizm.records.redaction import learn_secret_files

FILE_NAME = "prizm.toml"
AgentName = Literal["claude", "codex", "opencode", "gemini", "codebuddy", "pi", "command"]
Effort = Literal["low", "medium", "high", "xhigh", "max"]
Mode = Literal["worktree", "branch"]
ApprovalPoint = Literal["plan", "commit"]
Occasion = Literal["needs_person", "limit", "run_ended"]
ModelScope = Literal[
    "feature", "bugfix", "refactor", "plan", "implement", "code_review", "retrospective"
]
CHOICES = {
    ("agent", "name"): AgentName,
    ("agent", "effort"): Effort,
    ("workspace", "mode"): Mode,
    ("run", "approve"): ApprovalPoint,
    ("notify", "on"): Occasion,
}
Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]
Text = Annotated[str, Meta(pattern=r"\S")]


def _require_inside_repository(key: str, paths: list[str]) -> None:
    for path in map(PurePosixPath, paths):
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{key} must stay inside the repository, and `{path}` does not")


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AgentConfig(Section, frozen=True):
    name: AgentName | None = None
    # The program for `command`. For another agent, what starts its CLI, if not the usual name.
    command: list[str] = []
    model: Text | None = None
    # By stage or by kind of task. A stage's wins.
    models: dict[ModelScope, Text] = {}
    effort: Effort | None = None
    turn_timeout: Positive = 3600
    idle_timeout: Positive | None = None
    use_api_key: bool = False
    sandbox: bool = True

    def __post_init__(self) -> None:
        if self.name == "command" and not self.command:
            raise ValueError('name = "command" needs command = ["program", "argument"]')


class ExtraCheck(Section, frozen=True):
    name: Text
    command: Text
    cwd: str = "."
    paths: list[str] = []

    def __post_init__(self) -> None:
        _require_inside_repository("cwd", [self.cwd])


class ChecksConfig(Section, frozen=True):
    test: Text | None = None
    timeout: Positive = 1800
    extra: list[ExtraCheck] = []
    # None is as many as there are agents, so that the queue keeps up with them.
    jobs: Count | None = None
    # Build caches that a checking worktree keeps from one check to the next.
    keep: list[str] = []
    # Gitignore-style patterns, beside the built-in ones: tests, and what decides how they run.
    test_files: list[Text] = []
    runner_files: list[Text] = []


class WorkspaceConfig(Section, frozen=True):
    mode: Mode = "worktree"
    # None detects it, and "" runs none.
    setup: str | None = None
    copy: list[str] = []

    def __post_init__(self) -> None:
        _require_inside_repository("copy", self.copy)


class RunConfig(Section, frozen=True):
    jobs: Count = 4
    max_cost_usd: Positive | None = None
    max_cost_per_task_usd: Positive | None = None
    max_turns_per_task: Count = 40
    max_attempts: Count = 3
    stop_on_failure: bool = False
    approve: list[ApprovalPoint] = []


class GuardsConfig(Section, frozen=True):
    # Files that may hold credentials, markers or debris, such as a test's certificates.
    allow: list[Text] = []
    # Further files whose change waits for a person.
    protect: list[Text] = []
    max_file_mb: Positive = 10


class PublishConfig(Section, frozen=True):
    push: bool = False
    # None is the remote that `git push` would use.
    remote: Text | None = None
    pull_request: bool = False
    timeout: Positive = 1800

    def __post_init__(self) -> None:
        if self.pull_request and not self.push:
            raise ValueError("pull_request = true needs push = true")


class NotifyConfig(Section, frozen=True):
    urls: list[Text] = []
    command: Text | None = None
    on: list[Occasion] = msgspec.field(default_factory=lambda: list(get_args(Occasion)))
    timeout: Positive = 20


class ClusterConfig(Section, frozen=True):
    remote: Annotated[str, Meta(pattern=r"^[^-\s]")] | None = None
    # Whoever can reach such a server can run commands on the workers.
    allow_unauthenticated: bool = False


class DeployTarget(Section, frozen=True):
    # True unless said otherwise, so that a forgotten key never opens a target to unattended use.
    production: bool = True
    ssh: Annotated[str, Meta(pattern=r"^[^-\s]\S*$")] | None = None
    ssh_config: Text | None = None
    folder: Text | None = None
    copy: list[Text] = []
    shared: list[Text] = []
    build: Text | None = None
    start: Text | None = None
    stop: Text | None = None
    switch: Text | None = None
    # Each is a URL or a command: `health` comes before the switch, and `verify` after it.
    health: Text | None = None
    verify: Text | None = None
    # The user's word that `start` succeeds only once the earlier release has stopped answering.
    replaces: bool = False
    ports: Annotated[list[Annotated[int, Meta(ge=1, le=65535)]], Meta(max_length=2)] = []
    timeout: Positive = 1800
    health_timeout: Positive = 60
    keep: Annotated[int, Meta(ge=2)] = 5

    def __post_init__(self) -> None:
        _require_inside_repository("copy", self.copy)
        _require_inside_repository("shared", self.shared)


class Config(Section, frozen=True):
    agent: AgentConfig = AgentConfig()
    checks: ChecksConfig = ChecksConfig()
    workspace: WorkspaceConfig = WorkspaceConfig()
    run: RunConfig = RunConfig()
    guards: GuardsConfig = GuardsConfig()
    publish: PublishConfig = PublishConfig()
    notify: NotifyConfig = NotifyConfig()
    cluster: ClusterConfig = ClusterConfig()
    deploy: dict[str, DeployTarget] = {}


def load_config(checkout: Path) -> Config:
    """Also learns the project's credentials, so that no command can record one unredacted."""
    config = _read(checkout)
    learn_secret_files(checkout, config.workspace.copy)
    return config


def learn_credentials(checkout: Path) -> None:
    """For commands that show or record text, and work whether or not the file is valid."""
    try:
        load_config(checkout)
    except PrizmError:
        learn_secret_files(checkout)


def _read(checkout: Path) -> Config:
    path = checkout / FILE_NAME
    try:
        written = _lower_keys(tomllib.loads(path.read_text("utf-8-sig")))
        _settle_choices(written)
        _require_named_targets(written.get("deploy"))
        # Not strict, so that a number in quotes is that number.
        return msgspec.convert(written, Config, strict=False)
    except FileNotFoundError:
        return Config()
    except UnicodeDecodeError:
        raise PrizmError(f"{path} is not UTF-8 text.", remedy="save it as UTF-8.") from None
    except ValueError as error:
        raise PrizmError(
            f"{path} is not valid: {_in_toml_terms(str(error))}",
            remedy="correct it (docs/configuration.md lists the keys), then run `prizm doctor`.",
        ) from None


def _lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return [_lower_keys(item) for item in value] if isinstance(value, list) else value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError(f"two of the keys {', '.join(value)} differ only in letter case")
    return lowered


def _settle_choices(written: dict[str, Any]) -> None:
    for (section, key), choices in CHOICES.items():
        table = written.get(section)
        if isinstance(table, dict) and key in table:
            many = isinstance(table[key], list)
            chosen = [str(each).lower() for each in (table[key] if many else [table[key]])]
            if wrong := [each for each in chosen if each not in get_args(choices)]:
                known = ", ".join(get_args(choices))
                raise ValueError(f"`{section}.{key}` is `{wrong[0]}`, not one of {known}")
            table[key] = chosen if many else chosen[0]


def _require_named_targets(deploy: Any) -> None:
    for key, value in deploy.items() if isinstance(deploy, dict) else ():
        if not isinstance(value, dict):
            raise ValueError(f"`{key}` belongs under a target's name, such as [deploy.staging]")


def _in_toml_terms(message: str) -> str:
    message = message.replace("Object contains unknown field", "unknown key")
    return re.sub(r" - at `\$\.(.*)`", r" in `\1`", message)
