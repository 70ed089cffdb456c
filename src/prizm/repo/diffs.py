"""A change as a person would read it: source in full, the rest only listed."""

import re
from fnmatch import fnmatchcase

from msgspec import Struct

from prizm.repo import trees
from prizm.repo.git import records, run_git
from prizm.repo.repository import Repository

LOCK_FILES = (
    *("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json"),
    *("go.sum", "go.work.sum", "pylock*.toml", "*.lockfile", "*.lock.json"),
)
GENERATED_FILES = ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*.pb.go")
# Larger files are read one at a time, to bound memory.
MAX_READ_BYTES = 4 * 2**20
_GENERATED_HEADER = re.compile(rb"@generated|Code generated .* DO NOT EDIT")


class TooLarge(Exception):
    pass


class Diff(Struct, frozen=True):
    changes: tuple[trees.Change, ...]
    text: str
    # Why each of these paths is left out of the text.
    listed_only: dict[str, str]


def readable_diff(repo: Repository, old: str, new: str, limit: int) -> Diff:
    changes = trees.changes(repo, old, new, renames=True)
    # Even a list of that many paths would not fit.
    if sum(len(change.path) + 80 for change in changes) > limit:
        raise TooLarge
    listed_only = _not_worth_reading(repo, changes)
    left_out = [
        f":(exclude,literal){path}"
        for change in changes
        if change.path in listed_only
        for path in filter(None, (change.path, change.renamed_from))
    ]
    # `--text`, so that no attribute can pass source off as binary.
    flags = ("-r", "--patch", "--text", "--find-renames", "--unified=8")
    done = run_git(
        repo.checkout, "-c", "core.quotePath=false", "diff-tree", *flags, old, new, "--", *left_out
    )
    if done.returncode != 0 or len(done.stdout) > limit:
        raise TooLarge
    text = re.sub(r"(?m)^index \w+\.\.\w+.*\n", "", done.stdout.decode(errors="replace"))
    return Diff(changes, text, listed_only)


def _not_worth_reading(repo: Repository, changes: tuple[trees.Change, ...]) -> dict[str, str]:
    """What marks a file as generated must predate the change, or the change could hide itself."""
    ids = {entry.id for change in changes for entry in (change.old, change.new) if entry}
    sizes = trees.blob_sizes(repo, ids)
    blobs = trees.read_blobs(repo, (it for it, size in sizes.items() if size <= MAX_READ_BYTES))
    paths = "".join(f"{change.path}\0" for change in changes)
    answers = records(repo.git("check-attr", "-z", "--stdin", "linguist-generated", stdin=paths))
    marked = {answers[at] for at in range(0, len(answers), 3) if answers[at + 2] in ("set", "true")}
    found = {}
    for change in changes:
        name = change.path.rpartition("/")[2]
        latest = change.new or change.old
        assert latest
        header = blobs.get(change.old.id, b"")[:500] if change.old else b""
        if any(fnmatchcase(name, pattern) for pattern in LOCK_FILES):
            found[change.path] = "lock file"
        elif (
            change.path in marked
            or _GENERATED_HEADER.search(header)
            or any(fnmatchcase(name, pattern) for pattern in GENERATED_FILES)
        ):
            found[change.path] = "generated"
        elif latest.id in sizes and _is_binary(repo, latest.id, blobs):
            found[change.path] = "binary"
    return found


def _is_binary(repo: Repository, blob: str, small: dict[str, bytes]) -> bool:
    return b"\0" in (small if blob in small else trees.read_blobs(repo, [blob]))[blob][:8000]
