"""An account as one HTML file, which loads nothing and runs no script."""

import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from prizm.records.account import Account
from prizm.text import printable, tail


def account_html(account: Account) -> str:
    templates = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # Text and `code` take turns in what `pieces` returns.
    templates.filters |= {"pieces": lambda text: re.split(r"`([^`]+)`", text), "tail": tail}
    template = templates.from_string(Path(__file__).with_name("account.html").read_text("utf-8"))
    return printable(template.render(account=account))
