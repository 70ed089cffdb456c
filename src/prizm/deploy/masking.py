"""Hides secrets in what a deploy shows: by value where it is known, and otherwise by shape."""

import re
from collections.abc import Mapping

from prizm.text import printable

MASK = "[hidden]"
# A shorter value would hide ordinary words and numbers.
SHORTEST_SECRET = 6
_WORDS = r"secret|token|passw(?:or)?d|passphrase|credential|(?:api|access|private)[_-]?key"
_SECRET_NAME = re.compile(
    rf"{_WORDS}|(?:^|_)(?:key|pass|pw|pat|auth|dsn|salt|webhook)(?:_|$)", re.I
)
_ASSIGNMENT = re.compile(
    r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(\"[^\"]*\"|'[^']*'|\S*)", re.M
)
# A reference such as $TOKEN is no secret, and a plan should show it.
_VALUE = r"""(?P<secret>"[^"$\n][^"\n]*"|'[^'\n]+'|[^\s"'$&;,-][^\s"'&;]*)"""
_SHAPES = [
    re.compile(shape, re.IGNORECASE)
    for shape in (
        r"\b(?:bearer|authorization:[ \t]*(?:basic|token))[ \t]+" + _VALUE,
        rf"""(?:{_WORDS}|[_?&]key|_pass|-auth)\w{{0,40}}["']?[ \t]?[=:][ \t]?{_VALUE}""",
        rf"--[\w-]{{0,40}}(?:{_WORDS}|auth)[ \t]+{_VALUE}",
        r"://[^\s/:@]*:(?P<secret>[^\s/$][^\s/]{0,500})@",
        r"\b(?P<secret>(?:gh[pousr]_|github_pat_|glpat-|sk[-_]|xox[abp]-|AKIA|eyJ)[\w.-]{16,})",
        r"PRIVATE KEY-----(?P<secret>\s[^-]+)",
    )
]


class Masker:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.values: set[str] = set()
        for name, value in variables.items():
            self._learn(name, value)

    def learn_dotenv(self, text: str) -> None:
        for name, value in _ASSIGNMENT.findall(text.replace("\ufeff", "")):
            self._learn(name, value.strip("\"'"))

    def _learn(self, name: str, value: str) -> None:
        if _SECRET_NAME.search(name):
            self.values.update(map(str.strip, value.splitlines()))
        self.values.update(re.findall(r"://[^\s/:@]*:([^\s/]+)@", value))

    def __call__(self, text: str) -> str:
        # First, or a colour code in the middle of a secret would let it through.
        text = printable(text)
        for value in sorted(self.values, key=len, reverse=True):
            if len(value) >= SHORTEST_SECRET:
                text = text.replace(value, MASK)
        for shape in _SHAPES:
            text = shape.sub(_hide, text)
        return text


def _hide(found: re.Match[str]) -> str:
    before = found.string[found.start() : found.start("secret")]
    return before + MASK + found.string[found.end("secret") : found.end()]
