"""`spec.md` and `plan.md`: what they must hold, and what counts as editing them."""

import hashlib
import re

from msgspec import Struct

AUDIT_HEADING = "## Independent Plan Review"
MAX_DOCUMENT_BYTES = 200_000

_BULLET = r"[ \t]*(?:[-*+]|\d+[.)])[ \t]+"
_CHECKBOX = re.compile(rf"^({_BULLET})\[[ xX]\]", re.MULTILINE)
_AUDIT = re.compile(rf"^{AUDIT_HEADING}[ \t]*$.*?(?=^##? |\Z)", re.MULTILINE | re.DOTALL)
# A heading, or PrizmKit's bold label, with a list before the next top-level section.
_CRITERIA = re.compile(
    rf"^[ \t]*(?:#+|(?:[-*] )?\*\*).*acceptance criteria.*\n(?:(?!##? ).*\n)*?{_BULLET}\S",
    re.MULTILINE | re.IGNORECASE,
)


class Documents(Struct, frozen=True):
    spec: str = ""
    # Without the audit record, which Prizm renders.
    plan: str = ""

    def digest(self) -> str:
        """Stays the same when tasks are ticked or an editor changes blank space."""
        unticked = _CHECKBOX.sub(r"\1[ ]", f"{self.spec}\n\0\n{self.plan}")
        lines = filter(None, map(str.rstrip, unticked.splitlines()))
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]

    def problem(self) -> str | None:
        for name, text in (("spec.md", self.spec), ("plan.md", self.plan)):
            if not text.strip():
                return f"{name} is missing or empty"
            if len(text.encode()) > MAX_DOCUMENT_BYTES:
                return f"{name} is over the limit of {MAX_DOCUMENT_BYTES} bytes"
        if not _CRITERIA.search(self.spec):
            return 'spec.md has no list under a heading "Acceptance Criteria"'
        if not _CHECKBOX.search(self.plan):
            return "plan.md has no `- [ ]` tasks"
        return None


def without_audit(plan: str) -> str:
    stripped = _AUDIT.sub("", plan).rstrip()
    return stripped + "\n" if stripped else ""
