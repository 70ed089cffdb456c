"""One short template per step. They describe the work; the rules are enforced elsewhere."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined


def render(template: str, **values: object) -> str:
    text = _templates().get_template(f"{template}.md").render(values)
    # File names need not be valid UTF-8, and every agent's input must be.
    return text.strip().encode(errors="replace").decode()


@cache
def _templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
