"""Hides secrets in what a deploy shows.

`redact` spares values that look like examples, since it mostly reads code. In a deploy's commands
and output, whatever stands in a credential's place is a real one, however weak.
"""

import re

from prizm.records.redaction import REDACTED, redact
from prizm.text import printable

_WORDS = r"secret|token|passw(?:or)?d|passphrase|credential|(?:api|access|private)[_-]?key"
# A reference such as $TOKEN is no secret, and a plan should show it.
_VALUE = r"""("[^"$\n][^"\n]*"|'[^'\n]+'|[^\s"'$&;,-][^\s"'&;]*)"""
_PLACES = (
    r"\b(?:bearer|authorization:[ \t]*(?:basic|token))[ \t]+" + _VALUE,
    rf"""(?:{_WORDS}|[_?&]key|_pass|-auth)\w{{0,40}}["']?[ \t]?[=:][ \t]?{_VALUE}""",
    rf"--[\w-]{{0,40}}(?:{_WORDS}|auth)[ \t]+{_VALUE}",
    r"://[^\s/:@]*:([^\s/$][^\s/]{0,500})@",
)


def mask(text: str) -> str:
    # Printable first, or a colour code in the middle of a secret would let it through.
    text = redact(printable(text))
    for place in _PLACES:
        text = re.sub(place, _hide, text, flags=re.IGNORECASE)
    return text


def _hide(found: re.Match[str]) -> str:
    start, end = (at - found.start() for at in found.span(1))
    return found[0][:start] + REDACTED + found[0][end:]
