"""Turns templates into pages. Whatever a task or an agent wrote stays text."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from prizm.clock import duration
from prizm.text import counted, one_line, printable, visible

MAX_TEXT = 200_000
MAX_LINE = 2000

# Links and images stay as they were written, so nothing is fetched and no text is hidden.
_markdown = MarkdownIt("js-default").disable(["link", "image", "autolink", "reference"])
_code_spans = MarkdownIt("zero").enable("backticks")


class Paged[Item]:
    def __init__(
        self, items: Sequence[Item], size: int, wanted: str | None, first: int = 1
    ) -> None:
        self.size = size
        self.count = max(1, -(-len(items) // size))
        self.number = min(self.count, max(1, number_in(wanted) or first))
        self.items = items[(self.number - 1) * size : self.number * size]


def number_in(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        code=lambda line: visible(cut(line.removesuffix("\r"), MAX_LINE)),
        counted=counted,
        cut=cut,
        duration=duration,
        markdown=markdown,
        money=lambda dollars: f"${dollars:,.2f}",
        one_line=one_line,
        prose=lambda text: Markup(_code_spans.renderInline(printable(cut(text, 10_000)))),
        when=lambda at, form="%a %d %b, %H:%M": time.strftime(form, time.localtime(at)),
        words=lambda name: name.replace("_", " ").lower(),
    )
    return environment


def cut(text: str, limit: int = MAX_TEXT) -> str:
    rest = len(text) - limit
    return f"{text[:limit]} … [{rest:,} more characters are not shown]" if rest > 0 else text


@lru_cache(maxsize=8)
def markdown(text: str) -> Markup:
    return Markup(_markdown.render(printable(cut(text))))
