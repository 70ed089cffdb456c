"""Runs the Kingfisher secret scanner, offline, on file contents."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec import Struct
lazy from kingfisher import get_binary_path  # type: ignore[import-untyped]

from prizm.errors import PrizmError
from prizm.records.redaction import EXAMPLE
from prizm.repo.diffs import GENERATED_FILES, LOCK_FILES
from prizm.text import tail

FLAGS = (
    *("--no-validate", "--no-update-check", "--redact", "--quiet", "--format=jsonl", "--no-dedup"),
    # An agent could write the comment that makes Kingfisher look away.
    "--no-ignore",
    f"--skip-regex={EXAMPLE}",
)
# Its first start compiles the rules, for seconds, into a cache that these variables place.
PASSED_ON = ("HOME", "XDG_CACHE_HOME", "KF_RULE_CACHE_DIR", "TMPDIR")
EXIT_CLEAN, EXIT_FOUND = 0, 200
TIMEOUT_SECONDS = 600
# Kingfisher passes over these by name, and a bundle or a registry's URL can hold a token.
SKIPPED_BY_NAME = (*LOCK_FILES, *GENERATED_FILES, "*.svg")


class Hit(Struct, frozen=True):
    # The position of its file among those that were scanned.
    file: int
    line: int
    column: int
    rule: str
    # Equal for equal secrets, within one scan only.
    digest: str


class _Rule(Struct):
    name: str


class _Finding(Struct):
    path: str
    line: int
    column_start: int
    snippet: str


class _Line(Struct):
    rule: _Rule | None = None
    finding: _Finding | None = None


def scan(files: Sequence[tuple[str, bytes]]) -> list[Hit]:
    """Each file is a path, of which only the name counts, and its content."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, (path, content) in enumerate(files):
            folder = Path(scratch, "files", str(number))
            folder.mkdir(parents=True)
            (folder / _name_for(path)).write_bytes(content)
        report = _run(scratch)
    hits = []
    for line in (msgspec.json.decode(each, type=_Line) for each in report.splitlines()):
        if line.rule and (it := line.finding):
            number = int(re.findall(r"files/(\d+)/", it.path)[0])
            hits.append(Hit(number, it.line, it.column_start, line.rule.name, it.snippet))
    return sorted(hits, key=lambda hit: (hit.file, hit.line, hit.column))


def _name_for(path: str) -> str:
    name = path.rpartition("/")[2]
    skipped = any(fnmatchcase(name, pattern) for pattern in SKIPPED_BY_NAME)
    return "content" if skipped else re.sub(r"[^A-Za-z0-9_.-]", "_", name)[-100:]


def _run(folder: str) -> bytes:
    try:
        done = subprocess.run(
            [get_binary_path(), "scan", *FLAGS, "files"],
            cwd=folder,
            env={name: os.environ[name] for name in PASSED_ON if name in os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
            # Ctrl-C reaches a whole process group, and would look like a broken scanner.
            start_new_session=True,
        )
        if done.returncode in (EXIT_CLEAN, EXIT_FOUND):
            return done.stdout
        cause = f"exit {done.returncode}. {tail(done.stderr.decode(errors='replace'), 500)}"
    except subprocess.TimeoutExpired:
        cause = f"it took over {TIMEOUT_SECONDS} s"
    except (ImportError, OSError) as error:
        cause = str(error)
    raise PrizmError(
        f"The scan for secrets failed: {cause}", remedy="reinstall the package kingfisher-bin."
    )
