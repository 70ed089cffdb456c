"""Plain Markdown checklists, in one file or several, worked through from top to bottom."""

from pathlib import Path

from prizm.backlog.importers.markdown import Block, Page
from prizm.backlog.importers.source import Item, Notes, Source


def read(path: Path, pages: list[Page], notes: Notes) -> Source:
    source = Source(format="Markdown checklist", path=path, notes=notes)
    for page in pages:
        items: dict[Block, Item] = {}
        for box in page.boxes:
            item = items[box] = box.item()
            if box.mark and not box.is_done:
                notes.add("Unknown mark, taken as pending", f"[{box.mark}] {page.place(box.line)}")
            if box.outer:
                items[box.outer].subtasks.append(item)
            else:
                item.stage, item.file = len(source.items), page.path
                item.context = page.context(box)
                source.items.append(item)
        page.note_strays(notes, anywhere=True)
    return source
