"""YAML as plain data, within limits."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from prizm.backlog.document import MAX_MIB, shown
from prizm.errors import PrizmError
from prizm.text import one_line

MAX_DEPTH = 50
# Counted for each value on top of its length, since empty values take time too.
_VALUE_SIZE = 32


class _Loader(yaml.CSafeLoader):
    """Scalars stay as typed, where YAML would make False of a title `No` and 1.1 of an id 1.10."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        return {str(key): it for key, it in super().construct_mapping(node, deep).items()}


_Loader.yaml_implicit_resolvers = {
    first: [it for it in resolvers if it[0].endswith((":null", ":merge"))]
    for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
}


def parse_yaml(path: Path, text: str) -> Any:
    # After a pasted no-break space, YAML would take the value for a part of its key.
    text = re.sub(r"(?m)^([ -]*\w+:)\xa0", r"\1 ", text)
    try:
        _check(text)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise PrizmError(
            f"{path} cannot be read as YAML: {one_line(str(error), 300)}.",
            remedy="correct it there. Indent with spaces, and quote text that has a colon in it.",
        ) from None


def _check(text: str) -> None:
    """Refuse what would overflow the loader's stack, grow without bound or lose a value."""
    size = 0
    sizes: dict[str | None, int] = {}
    # For each open collection: its anchor, the size before it, and a mapping's keys and values.
    opened: list[tuple[str | None, int, list[str | None] | None]] = []
    for event in yaml.parse(text, _Loader):
        if tag := getattr(event, "tag", None):
            raise ValueError(f"it has the tag {tag}")
        if isinstance(event, yaml.NodeEvent) and opened and opened[-1][2] is not None:
            opened[-1][2].append(getattr(event, "value", None))
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + _VALUE_SIZE
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise ValueError(f"*{event.anchor} is used before its value is complete")
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            opened.append((event.anchor, size, [] if is_mapping else None))
            size += _VALUE_SIZE
            if len(opened) > MAX_DEPTH:
                raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, content = opened.pop()
            sizes[anchor] = size - start
            _check_keys((content or [])[::2])
        if size > MAX_MIB * 2**20:
            raise ValueError(f"with its aliases written out it is over the limit of {MAX_MIB} MiB")


def _check_keys(keys: list[str | None]) -> None:
    seen = set()
    for key in keys:
        if key in seen and key not in (None, "<<"):
            raise ValueError(f"one mapping has the key {shown(key)} twice")
        seen.add(key)
