"""The user's repository, and where Prizm keeps things for it."""

import os
import re
from functools import cached_property
from pathlib import Path
lazy from hashlib import sha256

from msgspec import Struct

from prizm.errors import PrizmError
from prizm.repo.git import ask_git, complaint, git, run_git
from prizm.repo.objects import look_up

OLDEST_GIT = (2, 38)


class Repository(Struct, frozen=True, dict=True):
    checkout: Path
    common_dir: Path

    @classmethod
    def find(cls, folder: Path | None = None) -> Repository:
        folder = folder or Path.cwd()
        found = run_git(
            folder, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"
        )
        if found.returncode != 0:
            raise PrizmError(
                f"{folder} is not inside a git repository's work tree ({complaint(found)}).",
                remedy="change to your project's folder, or run `git init` and make a commit.",
            )
        checkout, common_dir = os.fsdecode(found.stdout).splitlines()[-2:]
        return cls(Path(checkout), Path(common_dir))

    @property
    def records(self) -> Path:
        """Inside the git directory, where `git clean` cannot reach."""
        return self.common_dir / "prizm"

    @cached_property
    def worktrees(self) -> Path:
        """Outside the checkout and `.git`, where no test runner or agent's guard looks."""
        digest = sha256(os.fsencode(self.common_dir)).hexdigest()[:8]
        name = self.common_dir.parent.name if self.common_dir.name == ".git" else "repository"
        return prizm_home() / f"{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')}-{digest}"

    def git(self, *args: str, stdin: str = "") -> str:
        return git(self.checkout, *args, stdin=stdin)

    def relative(self, path: Path) -> str:
        """A path that the user gave, as git names it."""
        whole = Path(os.path.abspath(path))
        whole = whole.parent.resolve() / whole.name
        if not whole.is_relative_to(self.checkout):
            raise PrizmError(f"{path} is outside {self.checkout}.", remedy="name a path inside it.")
        return whole.relative_to(self.checkout).as_posix()

    def current_branch(self) -> str | None:
        ref = ask_git(self.checkout, "symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def resolve(self, name: str) -> str | None:
        found = look_up(self.checkout, name)
        return found.id if found else None

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def require_tip(self, branch: str) -> str:
        if tip := self.tip(branch):
            return tip
        raise PrizmError(f"The branch `{branch}` is gone.", remedy="create it again.")

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return ask_git(self.checkout, "merge-base", "--is-ancestor", commit, descendant) is not None

    def git_version(self) -> str:
        version = self.git("--version").split()[2]
        if tuple(map(int, version.split(".")[:2])) < OLDEST_GIT:
            raise PrizmError(f"git {version} is too old.", remedy="install git 2.38 or later.")
        return version

    def committer(self) -> str:
        identity = ask_git(self.checkout, "var", "GIT_COMMITTER_IDENT")
        if identity is None:
            raise PrizmError(
                "git does not know who you are, so it cannot commit.",
                remedy="set `git config user.name` and `git config user.email`.",
            )
        return identity.rsplit(" ", 2)[0]

    def base_branch(self, onto: str | None) -> str:
        """The branch that new tasks land on. `onto` need not exist yet."""
        if self.resolve("HEAD") is None:
            raise PrizmError(
                "The repository has no commit to start from.",
                remedy='make one, for instance with `git commit --allow-empty -m "Start"`.',
            )
        if onto is not None:
            if ask_git(self.checkout, "check-ref-format", "--branch", onto) != onto:
                raise PrizmError(f"`{onto}` is not a valid branch name.", remedy="choose another.")
            return onto
        if branch := self.current_branch():
            return branch
        raise PrizmError(
            "HEAD is detached, so there is no branch to land on.",
            remedy="run `git switch BRANCH`, or pass `--onto BRANCH`.",
        )

    def create_branch_if_new(self, branch: str) -> None:
        if self.tip(branch) is None:
            remedy = "choose another name for --onto."
            git(self.checkout, "branch", "--no-track", branch, "HEAD", remedy=remedy)


def prizm_home() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("PRIZM_HOME") or Path(state, "prizm")).resolve()
