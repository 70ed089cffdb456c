"""`prizm init`."""

import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import click

from prizm.cli.progress import say
from prizm.errors import PrizmError
from prizm.project.config import AgentName
from prizm.repo.git import ask_git, complaint, git, run_git
from prizm.repo.repository import Repository
from prizm.text import counted
lazy from prizm.backlog.document import FILE_NAMES
lazy from prizm.backlog.lists import default_path, load_list
lazy from prizm.cli.docs import build
lazy from prizm.project.docs.locations import all_docs, docs_folder
lazy from prizm.project.docs.modules import languages, source_files
lazy from prizm.project.init.installing import SET_ASIDE, Changes, Installation, Removal
lazy from prizm.runner.people import require_person


@click.command()
@click.option(
    "--agent",
    "agents",
    type=click.Choice(get_args(AgentName), case_sensitive=False),
    multiple=True,
    help="Set up for this agent. May be repeated.  [default: those installed]",
)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and start no agent.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and write nothing.")
@click.option("--undo", is_flag=True, help="Take away what init wrote and you have not edited.")
def init(agents: tuple[str, ...], yes: bool, dry_run: bool, undo: bool) -> None:
    """Write prizm.toml, and install the skills for your agent."""
    repo = Repository.find() if undo or _in_repository() else None
    if repo:
        require_person(repo, "init")
    asks = not yes and sys.stdin.isatty() and sys.stderr.isatty()
    if repo and undo:
        removal = Removal(repo.checkout, repo.records / "before-init")
        if _agreed(removal, asks=asks, dry_run=dry_run):
            removal.apply()
        return

    root = repo.checkout if repo else Path.cwd()
    if not repo and root in (Path.home().resolve(), *Path.home().resolve().parents):
        raise PrizmError(f"{root} is no project.", remedy="change to your project's folder.")
    was_empty = all(path.name in (".git", ".DS_Store") for path in root.iterdir())
    installation = Installation(root, agents)
    _say_findings(installation)
    if not repo:
        say("Git: no repository here yet, so one is created.")
    if not _agreed(installation, asks=asks, dry_run=dry_run):
        return
    if not repo:
        git(root, "init", "--quiet")
    repo = Repository.find()
    installation.apply(repo.records / "before-init")
    _finish(repo, installation, was_empty=was_empty, asks=asks)


def _in_repository() -> bool:
    """Also in one that git refuses to open, which must not get another inside it."""
    here = Path.cwd()
    # A sandbox that was killed can leave an empty `.git` folder, as Codex's does in /tmp.
    marks = (folder / ".git" for folder in (here, *here.parents))
    marked = any(mark.is_file() or (mark / "HEAD").exists() for mark in marks)
    return marked or ask_git(here, "rev-parse", "--git-dir") is not None


def _say_findings(installation: Installation) -> None:
    root = installation.root
    say(f"Stack: {', '.join(languages(source_files(root))) or 'no code yet'}.")
    say(f"Tests: `{installation.test}`." if installation.test else "Tests: none found yet.")
    if installation.setup:
        say(f"Set-up of a worktree: `{installation.setup}`.")
    say(f"Agents installed: {', '.join(installation.installed) or 'none'}.")
    say(f"Skills for: {', '.join(installation.hosts)}.")
    if installation.adoption.found:
        say("PrizmKit: found. Its settings, lists and docs stay where they are.")
    for kind in FILE_NAMES:
        if (path := default_path(root, kind)).exists():
            try:
                size = counted(len(load_list(path, kind).tasks), "task")
                say(f"List: {path.relative_to(root)}, {size}.")
            except PrizmError as error:
                installation.notes.append(error.cause)
    if docs := all_docs(root):
        say(f"Prizm docs: {len(docs)} in {docs_folder(root)}.")


def _agreed(changes: Changes, *, asks: bool, dry_run: bool) -> bool:
    rows: Counter[tuple[str, str]] = Counter()
    for name, (path, text) in zip(changes.edits.names(), changes.edits.texts.items(), strict=True):
        verb = "remove" if text is None else "update" if path.exists() else "create"
        is_skill = path.name in ("SKILL.md", f"SKILL.md{SET_ASIDE}")
        rows[verb, str(Path(name).parent.with_name("*") / path.name) if is_skill else name] += 1
    lines = [f"  {verb} {name}" + f" ({n})" * ("*" in name) for (verb, name), n in rows.items()]
    say("\n".join(lines) or "Nothing to change.")
    for note in changes.notes:
        say(f"Note: {note}")
    if dry_run:
        say("Nothing was written.")
        return False
    if rows and asks:
        click.confirm("Go ahead?", default=True, err=True, abort=True)
    return True


def _finish(repo: Repository, installation: Installation, *, was_empty: bool, asks: bool) -> None:
    has_commit = ask_git(repo.checkout, "rev-parse", "--quiet", "--verify", "HEAD") is not None
    if was_empty and not has_commit:
        _commit_first(repo, installation.edits.names())
    elif not has_commit:
        say("Commit your files: every task starts from the last commit.")
    elif installation.edits.texts:
        say("Commit these files to share the set-up. `prizm init --undo` takes it away.")

    if not source_files(repo.checkout) and not default_path(repo.checkout, "feature").exists():
        say('Next: `prizm plan app "what to build"`.')
        return
    can_run = installation.installed or shutil.which(installation.agent or "")
    question = "Have the agent write the project brief and first Prizm docs now? It costs a turn."
    if asks and can_run and not all_docs(repo.checkout) and click.confirm(question, err=True):
        click.get_current_context().invoke(build)
    say('Next: `prizm doctor`, then `prizm run "what to change"`, or /prizmkit in your agent.')


def _commit_first(repo: Repository, names: list[str]) -> None:
    """A task needs a commit to start from, and here the files are all Prizm's."""
    run_git(repo.checkout, "add", "--", *names)
    done = run_git(repo.checkout, "commit", "--quiet", "--message", "chore: set up Prizm")
    if done.returncode == 0:
        say("Made the first commit, of these files.")
    else:
        reason = complaint(done).rpartition("\n")[2]
        say(f"Tasks need a first commit, and git did not make it ({reason}). Run `git commit`.")
