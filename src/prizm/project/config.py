"""`prizm.toml`: every key, its default and its validation."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from prizm.errors import PrizmError

FILE_NAME = "prizm.toml"
AgentName = Literal["claude", "codex", "opencode", "gemini", "codebuddy", "pi", "command"]
Positive = Annotated[float, Meta(gt=0)]
Count = Annotated[int, Meta(ge=1)]
Text = Annotated[str, Meta(pattern=r"\S")]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AgentConfig(Section, frozen=True):
    name: AgentName | None = None
    # The program for `command`. For another agent, what starts its CLI, if not the usual name.
    command: list[str] = []
    model: Text | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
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
    jobs: Count = 4
    # Build caches that a checking worktree keeps from one check to the next.
    keep: list[str] = []


class WorkspaceConfig(Section, frozen=True):
    mode: Literal["worktree", "branch"] = "worktree"
    # None detects it, and "" runs none.
    setup: str | None = None
    copy: list[str] = []

    def __post_init__(self) -> None:
        _require_inside_repository("copy", self.copy)


class RunConfig(Section, frozen=True):
    max_cost_usd: Positive | None = None
    max_cost_per_task_usd: Positive | None = None
    max_turns_per_task: Count = 40
    approve: list[Literal["plan", "commit"]] = []


class PublishConfig(Section, frozen=True):
    push: bool = False


class ClusterConfig(Section, frozen=True):
    remote: str | None = None


class Config(Section, frozen=True):
    agent: AgentConfig = AgentConfig()
    checks: ChecksConfig = ChecksConfig()
    workspace: WorkspaceConfig = WorkspaceConfig()
    run: RunConfig = RunConfig()
    publish: PublishConfig = PublishConfig()
    cluster: ClusterConfig = ClusterConfig()


def load_config(checkout: Path) -> Config:
    path = checkout / FILE_NAME
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Config)
    except FileNotFoundError:
        return Config()
    except UnicodeDecodeError:
        raise PrizmError(f"{path} is not UTF-8 text.", remedy="save it as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise PrizmError(
            f"{path} is not valid: {_in_toml_terms(str(error))}",
            remedy="correct it (docs/configuration.md lists the keys), then run `prizm doctor`.",
        ) from None


def _in_toml_terms(message: str) -> str:
    message = message.replace("Object contains unknown field", "unknown key")
    return re.sub(r" - at `\$\.(.*)`", r" in `\1`", message)


def _require_inside_repository(key: str, paths: list[str]) -> None:
    for path in map(PurePosixPath, paths):
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{key} must stay inside the repository, and `{path}` does not")
