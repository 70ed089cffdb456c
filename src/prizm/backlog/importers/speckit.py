"""Spec Kit's `tasks.md`."""

import re

from prizm.backlog.importers.markdown import Block, Page
from prizm.backlog.importers.source import Item, Notes, Source

_ID = r"T-?\d{3,}[a-z]?(?:\.\d+)?"
_TASK = re.compile(
    rf"(?i)(?:\[(?P<mark>[ x~])\]\s*|\u2705\s*)?[*~`\[]*(?P<id>{_ID})\b[*~`\]:.]*\s*"
    r"(?:[-\u2013\u2014]\s)?"
    r"(?P<labels>(?:[*`]*\[(?:P|US ?\d+)\][*`]*:?\s*)*)(?P<title>.*)"
)
_STORY = re.compile(r"US ?\d+")
_DEPENDS = re.compile(rf"(?i)\bdepends on\b((?:(?:[\s:,&*\u2013-]|and\b|to\b){{0,9}}{_ID}\b)+)")
_ID_OR_RANGE = re.compile(rf"(?i)({_ID})(?:\s*(?:[-\u2013]|to)\s*({_ID}))?")


def fits(page: Page) -> bool:
    with_id = [block for block in page.blocks if _TASK.match(block.text)]
    if any(block.level for block in with_id):
        return True
    has_phases = any(it.level and re.match(r"(?i)phase\b", it.text) for it in page.blocks)
    outermost = sum(not box.outer for box in page.boxes)
    return bool(with_id) and (has_phases or 2 * len(with_id) > outermost)


def read(page: Page, notes: Notes) -> Source:
    source = Source(format="Spec Kit", path=page.path, name=page.title, notes=notes)
    items: dict[Block | None, Item] = {}
    stage = 0
    # The heading of the previous task, if that task is marked [P].
    parallel_under: Block | bool | None = False
    for block in page.blocks:
        owner = next((items[it] for it in (*block.headings(), block.outer) if it in items), None)
        if task := _TASK.match(block.text):
            item = items[block] = _item(block, task)
            item.context = page.context(block, "spec.md", "plan.md")
            item.context += [f"User story: {it}" for it in _STORY.findall(task["labels"].upper())]
            is_parallel = "[p]" in block.text.lower()
            stage += not (is_parallel and parallel_under is block.heading)
            item.stage, parallel_under = stage, block.heading if is_parallel else False
            source.items.append(item)
        elif owner and block.level:
            owner.description += "\n".join([f"\n\n{block.text}", *block.body]).rstrip()
        elif owner:
            owner.subtasks.append(block.item())
        elif not block.level:
            notes.add("Boxes without a task id were left out", page.place(block.line))
        elif "dependencies" in block.text.lower() and block.level <= 2:
            remark = "Phases run in the file's order, whatever this section's prose allows"
            notes.add(remark, page.place(block.line))
    # What is under a task's heading is part of that task.
    page.bullets = [(line, heading) for line, heading in page.bullets if heading not in items]
    page.blocks = [block for block in page.blocks if not (block.level and block in items)]
    page.note_strays(notes)
    for place, item in items.items():
        # A heading has no box of its own.
        if place and place.level and {it.status for it in item.subtasks} == {"completed"}:
            item.status = "completed"
    _link(source.items)
    return source


def _item(block: Block, task: re.Match[str]) -> Item:
    item = block.item(task["title"].strip("*~ "))
    item.id = task["id"]
    mark = (task["mark"] or block.mark).lower()
    if mark == "x" or (block.level and "\u2705" in block.text):
        item.status = "completed"
    elif mark == "~":
        item.status = "skipped"
    return item


def _link(items: list[Item]) -> None:
    positions = {item.id.lower(): position for position, item in enumerate(items)}
    for item in items:
        for phrase in _DEPENDS.findall(f"{item.title}\n{item.description}"):
            for first, last in _ID_OR_RANGE.findall(phrase):
                if first.lower() in positions and last.lower() in positions:
                    start, end = sorted(positions[name.lower()] for name in (first, last))
                    item.needs += [other.id for other in items[start : end + 1]]
                else:
                    item.needs += filter(None, (first, last))
