"""Finds the parts of a file that belong to its tests, where the rest belongs to the product."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

# A name that is the same in each version of the file, and where the block starts and ends.
type Block = tuple[str, int, int]
type Finder = Callable[[str], Iterable[Block]]

HEADER = r"""(?m)^[ \t]*\[+ *([\w"'][\w"'.: -]*?) *\]+[ \t]*(?:[#;].*)?\r?$"""
TEST_SECTION = (
    r"(tool[.:])?(pytest|coverage|tox|testenv|test|profile\.test|hatch\.envs|pdm\.scripts|poe)"
    r"([.:].*)?"
)
# A line at the margin, with the lines that continue it and those of its recipe.
MAKE_ENTRY = r"(?m)^([^\s#:=][^#:=\n]*)[:=](?:\\\r?\n|.)*(?:\n(?:\s*\n)?\t(?:\\\r?\n|.)*)*\n?"

RUST_NOISE = (
    r'(?s)//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)".*?"\1|"(?:[^"\\]|\\.)*+"|'
    r"'(?:[^'\\]|\\.[^']{0,8})'"
)
RUST_ITEM = (
    r"((?:#\[(?:[^\[\]]|\[[^\]]*+\])*+\]\s*+)++)(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?"
    r"((?:mod|fn)\s+\w+)"
)
RUST_TEST = {"mod": r"cfg\((?:all\((?:[^()]*, *)?)?test\b", "fn": r"#\[(?:\w+::)*\w*test\w*\b"}


def sections(text: str) -> Iterator[Block]:
    """Of a TOML or INI file."""
    headers = list(re.finditer(HEADER, text))
    ends = [*(header.start() for header in headers[1:]), len(text)]
    for header, end in zip(headers, ends, strict=False):
        if re.fullmatch(TEST_SECTION, name := re.sub(r"""["' ]""", "", header[1])):
            yield name, header.start(), end


def make_entries(text: str, goals: set[str]) -> Iterator[Block]:
    """Not the rules that build the product, which must follow its source."""
    for entry in re.finditer(MAKE_ENTRY, text):
        if goals & set(entry[1].split()) or re.search(r"(?i)test|check", entry[1]):
            yield entry[1].strip(" ?+"), *entry.span()


def rust_tests(text: str) -> Iterator[Block]:
    code = re.sub(RUST_NOISE, lambda noise: " " * len(noise[0]), text)
    end = 0
    for item in re.finditer(RUST_ITEM, code):
        kind, name = item[2].split()
        if item.start() >= end and re.search(RUST_TEST[kind], item[1]):
            end = _end_of_item(code, item.end())
            yield f"{kind} {name}", item.start(), end


def _end_of_item(code: str, start: int) -> int:
    depth = 0
    for sign in re.compile(r"[][(){};]").finditer(code, start):
        depth += (sign[0] in "[({") - (sign[0] in "])}")
        if depth <= 0 and sign[0] in "};":
            return sign.end()
    return len(code)


def graft(host: str, donor: str, find: Finder) -> str:
    """`host`, with the donor's blocks in place of its own."""
    given = {key: donor[start:end] for key, start, end in _numbered(find(donor))}
    pieces, position = [], 0
    for key, start, end in _numbered(find(host)):
        own, other = host[start:end], given.pop(key, "")
        same = own.strip().splitlines() == other.strip().splitlines()
        pieces += [host[position:start], own if same else f"{other}\n"]
        position = end
    return "".join([*pieces, host[position:], *(f"\n{block}\n" for block in given.values())])


def _numbered(blocks: Iterable[Block]) -> Iterator[Block]:
    seen: Counter[str] = Counter()
    for key, start, end in blocks:
        seen[key] += 1
        yield f"{key} {seen[key]}", start, end
