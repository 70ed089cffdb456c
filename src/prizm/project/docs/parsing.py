"""Splits a Prizm doc, or a Markdown file of rules, into whole entries."""

import re

from msgspec import Struct

from prizm.text import printable

_RULE_WORDS = ("MUST", "NEVER", "PREFER")
# These look like keys at the start of a wrapped line, and would swallow the entries after them.
_NOT_KEYS = {*_RULE_WORDS, "FIX", "REF", "STALE_IF"}
_KEY = re.compile(r"([A-Z][A-Z0-9_]*)\s*:(.*)")
# The keys that carry meaning for Prizm also count in lower case, or dressed up as Markdown.
_LOOSE_KEY = re.compile(
    r"(?:#+ *)?\**(module|files|rules|traps|decisions)\** *(?::\**(.*))?", re.IGNORECASE
)
_BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+")
_SEVERITY = re.compile(r"(?:\[REVIEW\]\s*)?\[(CRITICAL|HIGH|MEDIUM|LOW)\]", re.IGNORECASE)


class Doc(Struct, frozen=True):
    # A value on the key's own line is its first entry.
    sections: dict[str, list[str]]
    # Lines that are neither a key, an entry nor an indented continuation.
    strays: list[str]

    def entries(self, key: str) -> list[str]:
        return self.sections.get(key, [])


def parse_doc(content: bytes) -> Doc:
    doc = Doc({}, [])
    entries: list[str] = []
    # How far the entry that is still open was indented.
    depth: int | None = None
    for line in _lines(content):
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        key = None if depth is not None and indent > depth else _key_of(text)
        bullet = _BULLET.match(text)
        if not text:
            depth = None
        elif key:
            entries = doc.sections.setdefault(key[1].upper(), [])
            value = (key[2] or "").strip()
            entries.extend([value] if value else [])
            depth = None
        elif depth is not None and indent > depth:
            entries[-1] += f" {text}"
        else:
            if not doc.sections or not (bullet or indent):
                doc.strays.append(text)
            if depth is None or bullet or text.startswith(_RULE_WORDS):
                entries.append(text[bullet.end() :] if bullet else text)
                depth = indent
            else:
                entries[-1] += f" {text}"
    return doc


def parse_markdown(content: bytes) -> list[tuple[str, str]]:
    """Each list item or paragraph, with its heading. An example stays with the rule above it."""
    blocks: list[tuple[str, list[str]]] = []
    heading = ""
    fenced = after_gap = False
    for line in _lines(content):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        if not fenced and (not line.strip() or re.fullmatch(r"[-*_=]{3,}\s*", line)):
            after_gap = True
        elif not fenced and re.match(r"#+\s", line):
            heading, after_gap = line.strip("# "), True
        else:
            attached = fenced or is_fence or line.startswith(" ")
            bullet = None if attached else _BULLET.match(line)
            if not blocks or blocks[-1][0] != heading or bullet or (after_gap and not attached):
                blocks.append((heading, []))
            blocks[-1][1].append(line[bullet.end() if bullet else 0 :].rstrip())
            fenced, after_gap = fenced != is_fence, False
    return [(heading, "\n".join(lines)) for heading, lines in blocks]


def severity(trap: str) -> str | None:
    found = _SEVERITY.match(trap)
    return found[1].upper() if found else None


def _key_of(text: str) -> re.Match[str] | None:
    key = _LOOSE_KEY.fullmatch(text) or _KEY.fullmatch(text)
    return None if key and key[1] in _NOT_KEYS else key


def _lines(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", errors="replace")
    return [printable(line).expandtabs(4) for line in text.splitlines()]
