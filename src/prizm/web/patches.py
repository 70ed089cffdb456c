"""A patch as numbered lines, so that a page can show any stretch of it."""

import re

from msgspec import Struct

from prizm.errors import PrizmError

MAX_BYTES = 32 * 2**20
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
# Header lines that only repeat the file's name or its hashes.
_REDUNDANT = ("index ", "--- ", "+++ ", "new file mode 100644")


class File(Struct):
    name: str
    first_line: int
    added: int = 0
    removed: int = 0


class Line(Struct, gc=False):
    file: File
    kind: str
    text: str
    old: int | None = None
    new: int | None = None


class Patch(Struct):
    files: list[File] = []
    lines: list[Line] = []


def parse(content: bytes) -> Patch:
    if len(content) > MAX_BYTES:
        raise PrizmError(
            f"The change is over {MAX_BYTES >> 20} MiB, which is more than this page shows.",
            remedy="read it with `prizm diff`.",
        )
    patch, old, new, in_header = Patch(), 0, 0, False
    for text in content.decode(errors="replace").split("\n")[:-1]:
        if text.startswith("diff --git "):
            file, in_header = File(_name(text), len(patch.lines)), True
            patch.files.append(file)
            line = Line(file, "start", "")
        elif hunk := _HUNK.match(text):
            old, new, in_header = int(hunk[1]) - 1, int(hunk[2]) - 1, False
            line = Line(file, "note", text)
        elif in_header and text.startswith(_REDUNDANT):
            continue
        elif in_header or text.startswith("\\"):
            if text.startswith("rename to "):
                file.name = text.removeprefix("rename to ")
            line = Line(file, "note", text)
        elif text.startswith("+"):
            new, file.added = new + 1, file.added + 1
            line = Line(file, "added", text, new=new)
        elif text.startswith("-"):
            old, file.removed = old + 1, file.removed + 1
            line = Line(file, "removed", text, old=old)
        else:
            old, new = old + 1, new + 1
            line = Line(file, "same", text, old, new)
        patch.lines.append(line)
    return patch


def _name(header: str) -> str:
    """A name may hold spaces, but unless the file is renamed, it is given twice."""
    both = header.removeprefix("diff --git ")
    return both[len(both) // 2 + 1 :].replace("b/", "", 1)
