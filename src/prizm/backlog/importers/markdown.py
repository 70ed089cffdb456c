"""Finds the checkboxes and headings of a Markdown file, for the formats that are built on them."""

import re
from functools import cached_property
from pathlib import Path
from textwrap import dedent

from msgspec import Struct

from prizm.backlog.importers.source import STANDARD_INPUT, Item, Notes, whole_line
from prizm.text import one_line, printable

# Not boxes: a label or footnote, as in `- [P] tasks`, and a link, as in `[x](page.md)`.
BOX = re.compile(
    r"(?P<indent>[\s>]*+)(?:[-*+\u2022\u2013]|\d+[.)])?\s*+\[\s*+(?P<mark>[xX]|[^\w\s\]]\ufe0f?)?\s*\]"
    r"(?!\(\S*[/#.]\S*\)|:)(?P<optional>\\?\*(?=\s|\d))?\s*(?P<text>.*)"
)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_FENCE = re.compile(r"[\s>]*+(?:[-*+] +)?(`{3,}+(?!.*`)|~{3,})(.*)")
_NEW_BLOCK = re.compile(r"\s*(?:[-*+>]\s|\d+[.)]\s|[-*_=]{3}|\*\*|[_|<]|```|~~~)|\S.*:\s*$")
_LIST_ITEM = re.compile(r"[\s>]*+(?:[-*+\u2022]|\d+[.)])[\s\[].*\w")
_LOOSE_BOX = re.compile(r"(?<![`\w])\[[ xX]\](?!\()|[\u2610-\u2612]")
_DONE = ("x", "\u2713", "\u2714", "\u2705")


class Block(Struct, kw_only=True, eq=False):
    """A box or a heading, with the lines that belong to it."""

    line: int
    text: str
    # 0 for a box.
    level: int = 0
    indent: int = 0
    mark: str = ""
    optional: bool = False
    body: list[str] = []
    # The nearest heading that contains it, and the outermost box that does.
    heading: Block | None = None
    outer: Block | None = None

    @property
    def is_done(self) -> bool:
        return self.mark in _DONE

    def item(self, title: str = "") -> Item:
        return Item(
            title=whole_line(title) or whole_line(self.text),
            status="completed" if self.is_done else "pending",
            description=dedent("\n".join(self.body)).strip("\n").rstrip(),
            optional=self.optional,
            section=one_line(self.heading.text) if self.heading else "",
        )

    def headings(self) -> list[Block]:
        """Those that contain it, outermost first."""
        return [*self.heading.headings(), self.heading] if self.heading else []


class Page(Struct, dict=True):
    path: Path
    blocks: list[Block] = []
    fences: list[str] = []
    # List items that belong to no box: their lines and headings.
    bullets: list[tuple[int, Block | None]] = []

    @property
    def boxes(self) -> list[Block]:
        return [block for block in self.blocks if not block.level]

    @property
    def title(self) -> str:
        return next((one_line(block.text) for block in self.blocks if block.level == 1), "")

    def place(self, line: int) -> str:
        return f"{self.path.name}:{line}"

    def context(self, block: Block, *companions: str) -> list[str]:
        """Where a task stands, and which of the files that go with the page exist."""
        headings = " > ".join(one_line(it.text) for it in block.headings())
        beside = " and ".join(name for name in companions if name in self._neighbours)
        return [
            *([f"Under the heading: {headings}"] if headings else []),
            *([f"See also {beside}, beside the source."] if beside else []),
        ]

    @cached_property
    def _neighbours(self) -> set[str]:
        folder = () if self.path == STANDARD_INPUT else self.path.parent.glob("*.md")
        return {file.name for file in folder}

    def note_strays(self, notes: Notes, *, anywhere: bool = False) -> None:
        """The tools' own files have lists of notes too, in sections without boxes."""
        for block in self.blocks:
            if block.level and BOX.match(block.text):
                notes.add("Boxes in headings were left out", self.place(block.line))
        with_boxes = {box.heading for box in self.boxes}
        for line, heading in self.bullets:
            if anywhere or heading in with_boxes:
                notes.add("List items without a box were left out", self.place(line))


def scan(path: Path, text: str, notes: Notes) -> Page:
    page = Page(path)
    heading: Block | None = None
    # The boxes that the current line may belong to, outermost first.
    boxes: list[Block] = []
    # A list that was copied from a terminal has its colours around the boxes.
    lines = enumerate(printable(text).split("\n"), 1)
    for number, line in lines:
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if line.lstrip().startswith("<!--"):
            _pass_comment(page, number, line, lines, notes)
        elif found := _HEADING.match(line):
            level = len(found[1])
            while heading and heading.level >= level:
                heading = heading.heading
            heading = Block(line=number, text=found[2].strip(), level=level, heading=heading)
            page.blocks.append(heading)
            boxes.clear()
        elif found := BOX.match(line):
            if not one_line(found["text"]):
                notes.add("Boxes without text were left out", page.place(number))
                continue
            box = Block(
                line=number,
                text=found["text"],
                indent=len(found["indent"].expandtabs(4)),
                mark=(found["mark"] or "")[:1].lower(),
                optional=bool(found["optional"]),
                heading=heading,
            )
            # One stray space does not nest a box.
            while boxes and box.indent < boxes[-1].indent + 2:
                boxes.pop()
            box.outer = boxes[0] if boxes else None
            boxes.append(box)
            page.blocks.append(box)
        elif boxes and not boxes[-1].body and _is_wrapped(line):
            boxes[-1].text += f" {line.strip()}"
        else:
            while boxes and line.strip() and indent <= boxes[-1].indent:
                boxes.pop()
            fence = _FENCE.match(line)
            inside = _read_fence(page, number, fence[1], lines, notes) if fence else []
            if owner := boxes[-1] if boxes else heading:
                owner.body += [line, *inside]
            if not boxes and _LIST_ITEM.match(line):
                page.bullets.append((number, heading))
            elif not boxes and _LOOSE_BOX.search(line):
                notes.add("Boxes that do not start their line were left out", page.place(number))
    return page


def _is_wrapped(line: str) -> bool:
    return bool(line.strip()) and not (_NEW_BLOCK.match(line) or _LOOSE_BOX.search(line))


def _read_fence(
    page: Page, start: int, opening: str, lines: enumerate[str], notes: Notes
) -> list[str]:
    inside: list[str] = []
    for number, line in lines:
        closing = _FENCE.match(line)
        if closing and closing[1].startswith(opening) and not closing[2].strip():
            page.fences.append("\n".join(inside))
            return [*inside, line]
        if BOX.match(line) and _LIST_ITEM.match(line):
            notes.add("Boxes in code fences were left out", page.place(number))
        inside.append(line)
    notes.add("A code fence is never closed, so no task after it was read", page.place(start))
    return []


def _pass_comment(page: Page, number: int, line: str, lines: enumerate[str], notes: Notes) -> None:
    start = number
    while True:
        if BOX.match(line) or _LOOSE_BOX.search(line):
            notes.add("Boxes in comments were left out", page.place(number))
        if "-->" in line:
            return
        number, line = next(lines, (0, ""))
        if not number:
            notes.add("A comment is never closed, so no task after it was read", page.place(start))
            return
