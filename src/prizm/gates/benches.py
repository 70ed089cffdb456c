"""Checking worktrees: reused, never written to by an agent, and holding only what would land."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from msgspec import Struct

from prizm.files import try_lock, unlock
from prizm.gates import setup
from prizm.gates.lanes import Lane, lane
from prizm.project.config import Config
from prizm.project.stack import build_caches
from prizm.repo import trees
from prizm.repo.repository import Repository
from prizm.repo.worktree import Worktree


class Bench(Struct, frozen=True):
    """A folder that holds one tree for as long as it is leased."""

    worktree: Worktree
    lane: Lane
    # Passed to whatever runs here, so that no later run takes over a bench that is still in use.
    locks: tuple[int, ...] = ()


@contextmanager
def lease_bench(
    repo: Repository,
    config: Config,
    tree: str,
    parent: str,
    should_stop: Callable[[], bool],
    *,
    with_setup: bool = True,
) -> Iterator[Bench]:
    """Raises `SetupFailed`. HEAD is a commit of `tree` on `parent`, for tests that look at git."""
    # Without set-up a bench is cheap, and using its own spares one that is set up.
    kind = "check" if with_setup else "commit"
    for number in count():
        if (lock := try_lock(repo.worktrees / f"{kind}-{number}.lock")) is not None:
            break
    assert lock is not None
    worktree = Worktree(repo, repo.worktrees / f"{kind}-{number}")
    try:
        with lane(repo, worktree.folder) as own_lane:
            bench = Bench(worktree, own_lane, (lock,))
            _check_out(worktree, trees.commit_tree(repo, tree, [parent], "Prizm candidate"))
            if with_setup:
                _furnish(bench, config, tree, should_stop)
            yield bench
    finally:
        unlock(lock)


def _check_out(worktree: Worktree, commit: str) -> None:
    if not worktree.is_intact():
        worktree.create(commit)
        return
    worktree.remove_stale_locks()
    worktree.git("update-ref", "--no-deref", "HEAD", commit)
    worktree.read_tree(commit)


def _furnish(bench: Bench, config: Config, tree: str, should_stop: Callable[[], bool]) -> None:
    worktree = bench.worktree
    caches = [*build_caches(worktree.folder), *config.checks.keep]
    before = setup.provided(worktree)
    if before:
        # What an earlier check left could make a red tree pass.
        worktree.clean([*before.patterns, *caches])
    if before and not setup.needs_new_setup(worktree, config, before, tree):
        worktree.update_submodules()
        setup.copy_in(worktree, config, folders=False)
    else:
        worktree.clean(caches)
        setup.provide(worktree, tree, config, bench.lane, should_stop, bench.locks)
