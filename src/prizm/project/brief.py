"""The project brief, and the first rules and decisions of a new application."""

import re
from pathlib import Path

from prizm.errors import PrizmError
from prizm.lifecycle import KIT
from prizm.project.docs.locations import ROOT_DOC, docs_folder
from prizm.project.docs.parsing import parse_doc
from prizm.project.docs.validation import CAPS, doc_size
from prizm.text import one_line

BRIEF = f"{KIT}/plans/project-brief.md"
HEADING = "# Project Brief"
MAX_WORDS = 500


def brief_fault(text: str) -> str | None:
    if not text.lower().startswith(HEADING.lower()):
        return f"the brief must start with `{HEADING}`"
    words = len(re.sub(r"\[[ x]\]", "", text).split())
    return f"the brief has {words} words, and may have {MAX_WORDS}" if words > MAX_WORDS else None


def founding_files(
    root: Path, *, language: str, ideas: list[str], rules: list[str], decisions: list[str]
) -> dict[str, str]:
    """The brief and the root doc, with these added to what they hold. Raises ValueError."""
    brief = _read(root / BRIEF) or f"{HEADING}\n\n"
    lines = [f"[ ] {idea}" for idea in map(one_line, ideas) if idea not in brief]
    if fault := brief_fault("\n".join([HEADING, *lines])):
        raise ValueError(fault)

    path = f"{docs_folder(root)}/{ROOT_DOC}"
    doc = before = _read(root / path) or (
        f"PRIZM_VERSION: 4\nPROJECT: {one_line(root.name)}\nLANG: {one_line(language)}\n"
        f"PROJECT_BRIEF: {BRIEF}\nMODULE_INDEX:\n"
    )
    for key, entries in (("RULES", rules), ("DECISIONS", decisions)):
        known = parse_doc(doc.encode()).entries(key)
        doc = _with_entries(
            doc, key, [f"- {it}" for it in map(one_line, entries) if it not in known]
        )
    if doc != before and doc_size(doc.encode()) > CAPS[0]:
        room = max(0, CAPS[0] - doc_size(before.encode()))
        raise ValueError(f"{path} has room for only {room} bytes of rules and decisions")
    return {BRIEF: _inserted(brief, len(brief), lines), path: doc}


def _with_entries(doc: str, key: str, lines: list[str]) -> str:
    if section := re.search(rf"(?m)^{key}:.*\n(?:[- \t].*\n)*", doc):
        return _inserted(doc, section.end(), lines)
    return _inserted(doc, len(doc), lines and [f"{key}:", *lines])


def _inserted(text: str, position: int, lines: list[str]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = newline if lines and not text[:position].endswith("\n") else ""
    return text[:position] + gap + "".join(line + newline for line in lines) + text[position:]


def _read(path: Path) -> str:
    try:
        # Plain UTF-8 from bytes keeps a byte-order mark and the line ends as they are.
        return path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise PrizmError(f"{path} is not UTF-8 text.", remedy="save it as UTF-8.") from None
