"""`prizm clean`."""

import click

from prizm.cli.progress import say
from prizm.project.config import load_config
from prizm.repo.repository import Repository
from prizm.runner.cleaning import Cleaner
from prizm.runner.people import require_person


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
def clean(dry_run: bool) -> None:
    """Remove finished worktrees and branches, never unlanded work."""
    repo = Repository.find()
    require_person(repo, "clean")
    found = list(Cleaner(repo, load_config(repo.checkout), dry_run=dry_run).clean())
    removed, kept = ("Would remove", "Would keep") if dry_run else ("Removed", "Kept")
    lines = [f"{removed} {it.what}." for it in found if not it.kept_because]
    lines = lines or ["Nothing to remove."]
    lines += [
        f"{kept} {it.what}: {it.kept_because.rstrip('.')}." for it in found if it.kept_because
    ]
    say("\n".join(lines))
