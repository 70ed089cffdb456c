"""Pushes a branch and opens its pull request, where `[publish]` asks for that. Never by force."""

import re
import shlex
import shutil
from collections.abc import Callable

import msgspec

from prizm.errors import PrizmError
from prizm.files import locked
from prizm.processes import jobs
from prizm.processes.errands import run_errand
from prizm.project.config import PublishConfig
from prizm.records.account import account_of
from prizm.records.account_markdown import PULL_REQUEST_LIMIT, account_markdown
from prizm.records.redaction import redact
from prizm.records.runs import Publication, RunRecord, amend_run, read_runs
from prizm.repo.git import ask_git, own_environment
from prizm.repo.repository import Repository
from prizm.text import one_line, tail

# Nobody is there to answer.
NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}


class OpenPullRequest(msgspec.Struct, rename="camel"):
    url: str
    is_cross_repository: bool = False


class Publisher:
    def __init__(
        self, repo: Repository, config: PublishConfig, branch: str, should_stop: Callable[[], bool]
    ) -> None:
        self.repo = repo
        self.config = config
        self.branch = branch
        self.should_stop = should_stop
        self.ref = f"refs/heads/{branch}"
        usual = repo.git("for-each-ref", "--format=%(push:remotename)", self.ref)
        # "." is the remote of a branch that tracks a local one.
        self.remote = config.remote or (usual if usual not in ("", ".") else "origin")
        self.remotes = repo.git("remote").splitlines()

    def obstacle(self, *, onto: bool) -> str | None:
        """What can be seen in the evening of a failure in the morning."""
        if self.remote not in self.remotes:
            return f"The push will fail: {self._no_remote().cause}"
        if onto and self.config.pull_request and not shutil.which("gh"):
            return "No pull request can be opened: `gh` is not installed."
        return None

    def publish(self) -> Publication | None:
        """None if no run has landed anything on the branch since it was last published."""
        # Two runs that end together must not both open a pull request.
        with locked(self.repo.records / "publishing.lock"):
            history = self._history()
            owed = [run for run in history if self._is_owed(run)]
            if not any(task.landed for run in owed for task in run.tasks):
                return None
            publication = self._publish(history, owed)
            for run in owed:
                publications = {**run.publications, self.branch: publication}
                amend_run(self.repo, run, publications=publications)
        return publication

    def _history(self) -> list[RunRecord]:
        """The runs for this branch since it began, newest first. Names of branches get reused."""
        history = []
        for run in read_runs(self.repo):
            if self.branch in (run.base, *(task.base for task in run.tasks)):
                history.append(run)
            if run.base == self.branch and run.started_from:
                break
        return history

    def _is_owed(self, run: RunRecord) -> bool:
        earlier = run.publications.get(self.branch)
        # One that is still going publishes at its own end.
        return run.stopped_reason != "running" and not (earlier and earlier.done)

    def _publish(self, history: list[RunRecord], owed: list[RunRecord]) -> Publication:
        chose_it = (run for run in history if run.base == self.branch and run.kind != "resume")
        is_onto = next((run.onto for run in chose_it), False)
        told = f"`{self.branch}` was not pushed, and its commits are safe here."
        try:
            self._push()
            pushed = f"Pushed `{self.branch}` to {self.remote}."
            if not (self.config.pull_request and is_onto):
                return Publication(True, pushed)
            told = f"{pushed} Its pull request could not be written."
            what, url = self._pull_request(owed, history[-1].started_from)
            return Publication(True, f"{pushed} {what}:", url)
        except PrizmError as error:
            again = f"run `prizm publish {shlex.quote(self.branch)}`."
            return Publication(False, f"{told} {error.cause}\nNext: {error.remedy}, then {again}")

    def _no_remote(self) -> PrizmError:
        return PrizmError(
            f"This repository has no remote named `{_without_credentials(self.remote)}`.",
            remedy="add it with `git remote add`, or set [publish] remote",
        )

    def _push(self) -> None:
        if self.remote not in self.remotes:
            raise self._no_remote()
        # With both sides spelled out, no refspec in git's configuration can force or redirect it.
        refspec = f"{self.ref}:{self.ref}"
        git = ["git", "-c", "advice.pushUpdateRejected=false"]
        self._run(
            [*git, "push", "--no-follow-tags", "--", self.remote, refspec],
            remedy=f"put that right (if {self.remote} has new commits, merge them)",
        )

    def _pull_request(self, runs: list[RunRecord], target: str | None) -> tuple[str, str | None]:
        account = account_of(self.repo, runs, self.branch)
        body = account_markdown(account, PULL_REQUEST_LIMIT)
        head = f"--head={self.branch}"
        found = self._gh("list", head, "--state=open", "--json=url,isCrossRepository")
        try:
            candidates = msgspec.json.decode(found, type=list[OpenPullRequest])
        except msgspec.DecodeError as error:
            raise PrizmError(
                f"gh's answer is not understood: {error}", remedy="update gh"
            ) from None
        # Someone's fork can have a branch of the same name.
        if url := next((it.url for it in candidates if not it.is_cross_repository), None):
            # A person may have rewritten the description, so it is left alone.
            self._gh("comment", url, "--body-file=-", stdin=body)
            return "Added the account to its pull request", _web_address(url)
        first, *rest = [entry.title for entry in account.landed] or [self.branch]
        title = one_line(first, 200) + f", and {len(rest)} more" * bool(rest)
        # Without a base, gh takes the repository's default branch.
        base = [f"--base={target}"] if target else []
        made = self._gh("create", head, *base, f"--title={title}", "--body-file=-", stdin=body)
        return "Opened a pull request", _web_address(made)

    def _gh(self, *args: str, stdin: str = "") -> str:
        # Among several remotes gh prefers `upstream`, where the branch was not pushed.
        url = ask_git(self.repo.checkout, "remote", "get-url", "--", self.remote)
        env = {"GH_REPO": url} if url and len(self.remotes) > 1 else {}
        remedy = "see that gh is installed and `gh auth status` passes"
        return self._run(["gh", "pr", *args], remedy=remedy, stdin=stdin, **env)

    def _run(self, argv: list[str], *, remedy: str, stdin: str = "", **env: str) -> str:
        job = jobs.Job(
            argv=argv,
            cwd=self.repo.checkout,
            env={**own_environment(), **NO_PROMPTS, **env},
            stdin=stdin.encode(),
            timeout=self.config.timeout,
        )
        done = run_errand(job, self.should_stop)
        if done.failure:
            said = tail(_without_credentials(done.stdout + done.stderr), 1500)
            cause = f"{argv[0]} failed: {done.failure}."
            raise PrizmError(f"{cause}\n{said}".strip(), remedy=remedy)
        return done.stdout


def _without_credentials(text: str) -> str:
    return redact(re.sub(r"://[^/\s]+@", "://", text))


def _web_address(output: str) -> str | None:
    found = re.search(r"https?://\S+", output)
    return found[0] if found else None
