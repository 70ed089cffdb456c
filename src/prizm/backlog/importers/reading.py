"""Finds the backlog in a file or folder, and recognises its format by its content."""

import re
from pathlib import Path
from typing import Any, BinaryIO

from prizm.backlog.document import (
    ARRAYS,
    MAX_MIB,
    as_text,
    check_count,
    check_size,
    parse_json,
    plain_key,
)
from prizm.backlog.importers import (
    backlog_md,
    beads,
    checklist,
    github,
    kiro,
    ralph,
    ralphy,
    speckit,
    taskmaster,
)
from prizm.backlog.importers.markdown import BOX, scan
from prizm.backlog.importers.source import STANDARD_INPUT, Notes, Source
from prizm.backlog.importers.yaml_text import parse_yaml
from prizm.errors import PrizmError
from prizm.records.status import id_order
from prizm.text import listed

_FORMATS = (
    "Task Master, Ralph, ralphy, beads, Spec Kit, Kiro or Backlog.md tasks, a Markdown checklist, "
    "or the output of `gh issue list --json number,title,body,state,labels,url`"
)
# Where the tools keep their tasks, seen from a project's root or from a folder on the way there.
_USUAL_PLACES = (
    *("tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"),
    *("prd.json", "ralph/prd.json", "scripts/ralph/prd.json"),
    *("tasks.y*ml", ".ralphy/tasks.y*ml", "issues.json", "issues.jsonl", ".beads/issues.jsonl"),
    *("*/tasks.md", "specs/*/tasks.md", ".kiro/specs/*/tasks.md", "backlog/tasks"),
)
_MARKDOWN = (".md", ".markdown")
_YAML = (".yaml", ".yml")
_JSON = (".json", ".jsonl")


def _no_tasks(path: Path, notes: Notes | None = None) -> PrizmError:
    cause = "\n".join([f"Found no tasks in {path}.", *(notes.lines() if notes else ())])
    return PrizmError(cause, remedy=f"name a file with {_FORMATS}.")


def read_source(origin: Path | BinaryIO, tag: str | None = None) -> Source:
    path = origin if isinstance(origin, Path) else STANDARD_INPUT
    try:
        if not isinstance(origin, Path):
            source = _recognise(path, _read(path, origin), tag)
        else:
            source = _folder(path, tag) if path.is_dir() else _recognise(path, _text(path), tag)
    except OSError as error:
        raise PrizmError(
            f"Cannot read {error.filename or path}: {error.strerror}.", remedy="check the path."
        ) from None
    except RecursionError:
        raise PrizmError(f"{path} is nested too deeply.", remedy="flatten it.") from None
    if tag and not source.tag:
        raise PrizmError(f"{path} is not a Task Master file.", remedy="leave --tag out.")
    check_count(f"{path} has", len(source.items))
    return source


def _text(path: Path) -> str:
    with path.open("rb") as file:
        return _read(path, file)


def _read(path: Path, stream: BinaryIO) -> str:
    content = stream.read(MAX_MIB * 2**20 + 1)
    check_size(f"{path} is", len(content))
    return as_text(path, content).replace("\r\n", "\n").replace("\r", "\n")


def _recognise(path: Path, text: str, tag: str | None) -> Source:
    suffix = path.suffix.lower()
    if not text.strip():
        raise _no_tasks(path)
    if suffix not in _YAML and re.match(r'\s*(\{\s*["}]|\[\s*(\{|\]\s*\Z))', text):
        return _from_data(path, _json_values(path, text), tag)
    if backlog_md.is_task(text):
        in_backlog = path.parent.name.lower() in ("tasks", "completed")
        return backlog_md.read(path.parent.parent if in_backlog else path, {path: text})
    if suffix in _YAML or _is_yaml(suffix, text):
        return _from_data(path, parse_yaml(path, text), tag, is_yaml=True)
    notes = Notes()
    page = scan(path, text, notes)
    if speckit.fits(page):
        return speckit.read(page, notes)
    if kiro.fits(page):
        return kiro.read(page, notes)
    if page.boxes:
        return checklist.read(path, [page], notes)
    if suffix in _JSON:
        return _from_data(path, parse_json(path, text), tag)
    raise _no_tasks(path, notes)


def _is_yaml(suffix: str, text: str) -> bool:
    """Markdown may have a line `Tasks:` too, and YAML may have boxes in a description."""
    if not re.search(r"(?im)^[\"']?(tasks|phases)[\"']?[ \t]*:", text):
        return False
    has_titles = suffix not in _MARKDOWN and re.search(r"(?im)^[ {-]+title:", text)
    return bool(has_titles) or not any(map(BOX.match, text.split("\n")))


def _json_values(path: Path, text: str) -> Any:
    """One document, or an array of the lines of JSON Lines."""
    if not re.match(r"\s*\{.*\}[ \t]*\n\s*[^\s,\]}]", text):
        return parse_json(path, text)
    lines = enumerate(text.split("\n"), 1)
    return [parse_json(Path(f"{path}:{number}"), line) for number, line in lines if line.strip()]


def _from_data(path: Path, document: Any, tag: str | None, *, is_yaml: bool = False) -> Source:
    entries = document if isinstance(document, list) else [document]
    keys = {plain_key(key) for entry in entries if isinstance(entry, dict) for key in entry}
    if isinstance(document, dict):
        if "userstories" in keys:
            return _with_unread(ralph.read(path, document), document, "userstories")
        if not is_yaml and (tagged := taskmaster.tags(document)):
            return _with_unread(taskmaster.read(path, tagged, tag), document, "tasks")
        if keys & {"tasks", "phases"}:
            return _with_unread(ralphy.read(path, document), document, "tasks", "phases")
        for kind, array in ARRAYS.items():
            if array in keys:
                raise PrizmError(
                    f"{path} looks like a {kind} list, which needs no import.",
                    remedy=f"run `prizm {kind} run {path}`.",
                )
    if document == [] or (
        "title" in keys and keys & {"number", "url", "state"} and "status" not in keys
    ):
        return github.read(path, entries)
    if {"id", "title"} <= keys:
        return beads.read(path, entries)
    raise _no_tasks(path)


def _with_unread(source: Source, document: dict[str, Any], *read: str) -> Source:
    for key, value in document.items():
        if plain_key(key) not in read and isinstance(value, list) and value:
            source.notes.add("Other lists in the file were left out", f"{key} ({len(value)})")
    return source


def _folder(folder: Path, tag: str | None) -> Source:
    for tasks in (folder, folder / "tasks"):
        files = _files(tasks, _MARKDOWN)
        if any(backlog_md.is_task(_text(file)) for file in files):
            return _backlog_folder(tasks)
    found = [path for place in _USUAL_PLACES for path in sorted(folder.glob(place))]
    notes = Notes()
    pages = [scan(file, _text(file), notes) for file in _files(folder, _MARKDOWN)]
    found += [page.path for page in pages if speckit.fits(page) or kiro.fits(page)]
    lists = [page for page in pages if page.boxes and page.path not in found]
    if len(found) > 1:
        raise PrizmError(
            f"{folder} holds several backlogs: {listed(list(map(str, found)), 20)}.",
            remedy="import them one at a time.",
        )
    if found:
        source = read_source(found[0], tag)
        # Beside a tool's own file, boxes are a specification's criteria and not tasks.
        for page in lists:
            source.notes.add(f"Only {found[0]} was read, not the boxes in", page.path.name)
        return source
    for other in sorted(folder.iterdir()):
        if other.suffix.lower() in _JSON + _YAML or _files(other, _MARKDOWN):
            notes.add("Only the folder's own Markdown files were read, not", other.name)
    if not lists:
        raise _no_tasks(folder, notes)
    return checklist.read(folder, lists, notes)


def _backlog_folder(tasks: Path) -> Source:
    root = tasks.resolve().parent if tasks.resolve().name.lower() == "tasks" else tasks
    files = [*_files(tasks, _MARKDOWN), *_files(root / "completed", _MARKDOWN)]
    check_count(f"{tasks} has", len(files))
    check_size(f"{tasks} is", sum(file.stat().st_size for file in files))
    config = root / "config.yml"
    texts = {file: _text(file) for file in files if file.name.lower() != "readme.md"}
    source = backlog_md.read(root, texts, _text(config) if config.is_file() else "")
    for name in ("drafts", "archive"):
        if count := sum(it.name.lower() != "readme.md" for it in (root / name).rglob("*.md")):
            source.notes.add("Tasks that are not on the board were left out", f"{count} in {name}/")
    return source


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    files = folder.iterdir() if folder.is_dir() else ()
    chosen = (file for file in files if file.suffix.lower() in suffixes and file.is_file())
    return sorted(chosen, key=lambda file: id_order(file.name.lower()))
