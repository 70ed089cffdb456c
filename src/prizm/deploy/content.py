"""Checks a commit and packs it. Nothing is read from the working tree but the files of `copy`."""

import tarfile
from collections.abc import Callable
from pathlib import Path

from prizm.errors import PrizmError
from prizm.gates.benches import lease_bench
from prizm.gates.checks import Checks
from prizm.lifecycle.events import CheckRun
from prizm.project.config import Config, DeployTarget
from prizm.repo import trees
from prizm.repo.git import ask_git, git, records
from prizm.repo.repository import Repository

# This checkout's own settings must not thin out or rewrite what is deployed.
AS_COMMITTED = ("-c", "core.sparseCheckout=false", "-c", "core.autocrlf=false")


def resolve_commit(repo: Repository, revision: str) -> str:
    flags = ("--quiet", "--verify", "--end-of-options")
    if commit := ask_git(repo.checkout, "rev-parse", *flags, f"{revision}^{{commit}}"):
        return commit
    raise PrizmError(f"`{revision}` is no commit.", remedy="commit first, or name another.")


def uncommitted(repo: Repository) -> list[str]:
    changes = repo.git("status", "--porcelain", "-z", "--no-renames", "--", ".", ":!.prizmkit")
    return [line[3:] for line in records(changes)]


def run_checks(
    repo: Repository, config: Config, commit: str, should_stop: Callable[[], bool]
) -> list[CheckRun]:
    """All of them, since the whole tree ships. Those that passed on this tree are remembered."""
    tree = trees.code_of(repo, commit)
    return Checks(repo, config).run_all(
        tree,
        records(repo.git("ls-tree", "-r", "-z", "--name-only", tree)),
        lambda: lease_bench(repo, config, tree, commit, should_stop),
        should_stop,
    )


def require_copies(repo: Repository, target: DeployTarget, commit: str) -> None:
    for name in target.copy:
        if not (repo.checkout / name).exists():
            cause = f"`copy` names `{name}`, which is not in this checkout."
            raise PrizmError(cause, remedy="create it, or take it out of `copy`.")
        if repo.git("ls-files", f"--with-tree={commit}", "--", f":(literal){name}"):
            cause = f"`copy` names `{name}`, which would replace committed files with your edits."
            raise PrizmError(cause, remedy="list only untracked files in `copy`.")


def pack(repo: Repository, target: DeployTarget, commit: str, scratch: Path) -> Path:
    """Not `git archive`, which leaves out submodules and obeys export-ignore and export-subst."""
    folder, archive = scratch / "content", scratch / "content.tar.gz"
    folder.mkdir()
    _export(repo.checkout, trees.code_of(repo, commit), folder, scratch / "index")
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name, filter=_with_git_mode)
        packed.dereference = True
        for name in target.copy:
            packed.add(repo.checkout / name, name)
    return archive


def _export(checkout: Path, tree: str, folder: Path, index: Path) -> None:
    env = {"GIT_INDEX_FILE": str(index)}
    index.unlink(missing_ok=True)
    git(checkout, *AS_COMMITTED, "read-tree", tree, env=env)
    # An empty work tree, or git would follow the uncommitted .gitattributes in the real one.
    git(checkout, *AS_COMMITTED, f"--work-tree={folder}", "checkout-index", "--all", env=env)
    for line in records(git(checkout, "ls-tree", "-r", "-z", tree)):
        fields, _, path = line.partition("\t")
        mode, _, commit = fields.split()
        if mode != trees.SUBMODULE_MODE:
            continue
        inner = checkout / path
        if not (inner / ".git").exists() or ask_git(inner, "cat-file", "-e", commit) is None:
            raise PrizmError(
                f"The submodule {inner} lacks its commit {commit[:7]}.",
                remedy="run `git submodule update --init --recursive`.",
            )
        _export(inner, commit, folder / path, index)


def _with_git_mode(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
