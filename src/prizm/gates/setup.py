"""Gives a worktree what git does not: submodules, copied files and the set-up command's output."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from prizm.errors import PrizmError, Stopped
from prizm.files import named_paths, write_atomically
from prizm.gates.lanes import Lane
from prizm.processes import jobs
from prizm.project.config import Config
from prizm.project.stack import detect_setup, is_setup_input
from prizm.records.redaction import redact_logs
from prizm.repo import trees
from prizm.repo.git import records
from prizm.repo.worktree import Worktree, as_pattern
from prizm.text import tail


class SetupFailed(PrizmError):
    pass


class Provided(Struct, frozen=True):
    """What a worktree was given. It is kept in the worktree's git folder, and goes with it."""

    tree: str
    command: str
    copy: list[str]
    patterns: list[str]


def provided(worktree: Worktree) -> Provided | None:
    try:
        return msgspec.json.decode(_record(worktree).read_bytes(), type=Provided)
    except FileNotFoundError, NotADirectoryError, msgspec.DecodeError:
        return None


def setup_command(config: Config, folder: Path) -> str:
    configured = config.workspace.setup
    return (detect_setup(folder) or "") if configured is None else configured


def needs_new_setup(worktree: Worktree, config: Config, before: Provided, tree: str) -> bool:
    if (before.command, before.copy) != (
        setup_command(config, worktree.folder),
        config.workspace.copy,
    ):
        return True
    try:
        changed = trees.changed_paths(worktree.repo, before.tree, tree) if before.command else []
    except PrizmError:
        return True  # git has since collected that tree.
    return any(affects_setup(path, before.command) for path in changed)


def affects_setup(path: str, command: str) -> bool:
    return is_setup_input(path) or path in (word.removeprefix("./") for word in command.split())


def provide(
    worktree: Worktree,
    tree: str,
    config: Config,
    lane: Lane,
    should_stop: Callable[[], bool],
    locks: Sequence[int] = (),
) -> Provided:
    """`worktree` holds `tree`, and nothing else that a commit should get."""
    _record(worktree).unlink(missing_ok=True)
    worktree.update_submodules()
    patterns = [as_pattern(path) for path in copy_in(worktree, config, folders=True)]
    if command := setup_command(config, worktree.folder):
        job = jobs.Job(
            argv=["sh", "-c", command],
            cwd=worktree.folder,
            env=lane.environment(),
            timeout=config.checks.timeout,
            merge_stderr=True,
            locks=locks,
        )
        done = jobs.run(job, worktree.git_dir / "prizm-setup", should_stop)
        redact_logs(done.folder)
        if done.exit.ending == "stopped":
            raise Stopped
        if done.exit.code != 0:
            how = f"exit {done.exit.code}" if done.exit.ending == "exited" else done.exit.ending
            raise SetupFailed(
                f"The set-up command `{command}` failed ({how}):\n{tail(done.stdout_tail(), 2000)}",
                remedy="make it work in a fresh clone, or change [workspace] setup in prizm.toml.",
            )
        # Installers rewrite lock files, and that is no part of any task.
        worktree.read_tree(tree)
        left = worktree.untracked(patterns)
        patterns += [as_pattern(path) for path in left if not path.endswith("__pycache__/")]
    result = Provided(tree, command, config.workspace.copy, patterns)
    write_atomically(_record(worktree), msgspec.json.encode(result))
    return result


def copy_in(worktree: Worktree, config: Config, *, folders: bool) -> list[str]:
    """Copy the user's untracked files. Tracked ones must stay as the tree has them."""
    checkout, copied = worktree.repo.checkout, []
    for source in (
        found for name in config.workspace.copy for found in named_paths(checkout, name)
    ):
        path = source.relative_to(checkout).as_posix()
        tracked = records(worktree.git("ls-files", "-z", "--", f":(literal){path}"))
        if source.is_dir() and tracked:
            inside = worktree.repo.git("ls-files", "-z", "--others", "--", f":(literal){path}")
            paths = sorted(set(records(inside)) - set(tracked))
        else:
            paths = [] if tracked or (source.is_dir() and not folders) else [path]
        for each in paths:
            _copy(checkout / each, worktree.folder / each)
        copied += paths
    return copied


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    else:
        target.unlink(missing_ok=True)
        shutil.copy2(source, target)


def _record(worktree: Worktree) -> Path:
    return worktree.git_dir / "prizm-provided.json"
