"""Has the agent write Prizm docs, and takes nothing else from it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from prizm.files import locked, write_atomically
from prizm.lifecycle.answers import Summary, schema_of
from prizm.lifecycle.replies import Brief
from prizm.project.brief import BRIEF, HEADING, MAX_WORDS, brief_fault
from prizm.project.docs import docs_folder, problems
from prizm.project.docs.advice import docs_for
from prizm.project.docs.freshness import confirm
from prizm.project.docs.health import Health
from prizm.project.docs.locations import ROOT_DOC, all_docs, read_inside
from prizm.prompts import render
from prizm.records.redaction import redact_bytes
from prizm.repo.merging import keep_both
from prizm.repo.repository import Repository
from prizm.runner.errand import Errand, Refused, Session, run_errand
from prizm.runner.run import Run
from prizm.text import listed

# So many docs fit one turn. The rest wait for the next call.
MAX_DOCS = 30


class Wanted(Struct, frozen=True):
    """What the agent is to write."""

    root_doc: bool = False
    brief: bool = False
    modules: list[str] = []
    # Doc to the files that changed under it, and doc to its errors.
    stale: dict[str, list[str]] = {}
    broken: dict[str, list[str]] = {}


class Written(Struct, frozen=True):
    summary: str
    # Path to its content before and after. None where there is no such file.
    edits: dict[str, tuple[bytes | None, bytes | None]]


def to_build(root: Path, health: Health, modules: Sequence[str]) -> Wanted:
    has_root_doc = f"{docs_folder(root)}/{ROOT_DOC}" in health.docs
    brief = not modules and not (root / BRIEF).exists()
    return Wanted(not has_root_doc, brief, list(modules or health.missing[:MAX_DOCS]))


def to_update(root: Path, health: Health, paths: Sequence[str]) -> Wanted:
    chosen = {*docs_for(root, paths), *paths} if paths else set(health.docs)
    broken: dict[str, list[str]] = {}
    for error in health.errors:
        broken.setdefault(error.path, []).append(error.message)
    docs = [doc for doc in dict.fromkeys((*broken, *health.stale)) if doc in chosen][:MAX_DOCS]
    return Wanted(
        stale={doc: health.stale[doc] for doc in docs if doc in health.stale},
        broken={doc: broken[doc] for doc in docs if doc in broken},
    )


def instructions(root: Path, wanted: Wanted, *, here: bool) -> str:
    brief = {"path": BRIEF, "heading": HEADING, "words": MAX_WORDS}
    folder = docs_folder(root)
    return render("docs", wanted=wanted, here=here, docs_folder=folder, brief=brief, listed=listed)


def write_docs(run: Run, wanted: Wanted) -> Written:
    root, started = run.repo.checkout, time.time()
    before = _contents(root)

    def judge(answer: Any, copy: Path) -> Written:
        summary = msgspec.convert(answer, Summary).summary
        after = _contents(copy)
        changed = [path for path in before | after if before.get(path) != after.get(path)]
        # The faults that it was asked to correct are not excused for being old.
        excused = {doc: it for doc, it in before.items() if it and doc not in wanted.broken}
        found = problems(copy, [*changed, *wanted.broken], excused)
        faults = [f"{it.path} {it.message}" for it in found if it.error]
        texts = {path: after.get(path) for path in changed}
        if wanted.brief:
            texts[BRIEF] = brief = read_inside(copy, BRIEF) or b""
            faults += filter(None, [brief_fault(brief.decode("utf-8-sig", errors="replace"))])
        for path, text in texts.items():
            known = (before.get(path) or b"").splitlines()
            if any(redact_bytes(it) != it for it in (text or b"").splitlines() if it not in known):
                faults.append(f"{path} holds what looks like a secret")
        if wanted.root_doc and f"{docs_folder(root)}/{ROOT_DOC}" not in after:
            faults.append(f"{docs_folder(root)}/{ROOT_DOC} is missing")
        if faults:
            raise Refused("; ".join(faults[:10]))
        return Written(summary, {path: (before.get(path), text) for path, text in texts.items()})

    errand = Errand(
        name="docs",
        step="docs",
        brief=Brief("docs", "feature", "Prizm docs", "Write the project's Prizm docs."),
        schema=schema_of(Summary, may_ask=False),
        prompt=instructions(root, wanted, here=False),
        input={"docs_folder": docs_folder(root), **msgspec.to_builtins(wanted)},
    )
    written = run_errand(run, errand, Session(), judge)
    _bring_home(run.repo, written)
    confirm(run.repo, wanted.stale, started)
    return written


def replaced_folder(repo: Repository) -> Path:
    """Has the last replaced version of each doc, as git may never have seen it."""
    return repo.records / "docs-replaced"


def _contents(root: Path) -> dict[str, bytes | None]:
    return {doc: read_inside(root, doc) for doc in all_docs(root)}


def _bring_home(repo: Repository, written: Written) -> None:
    """The user, or a task that landed, may have changed the same docs meanwhile."""
    with locked(repo.records / "docs.lock"):
        for path, (before, after) in written.edits.items():
            current = read_inside(repo.checkout, path)
            if current is not None:
                write_atomically(replaced_folder(repo) / path, current)
            if after is not None:
                is_theirs_too = current is not None and current != before
                text = (
                    keep_both(repo, before or b"", current or b"", after)
                    if is_theirs_too
                    else after
                )
                write_atomically(repo.checkout / path, text)
            elif current == before:
                (repo.checkout / path).unlink(missing_ok=True)
