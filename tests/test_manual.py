"""Keeps the manual in step with the product."""

import re

import msgspec

from prizm.cli.main import COMMANDS
from prizm.project.config import Config, DeployTarget
from prizm.records.status import Status
from support.isolation import PROJECT_ROOT

PAGES = {
    path: path.read_text() for path in [*PROJECT_ROOT.glob("*.md"), *PROJECT_ROOT.glob("docs/*.md")]
}


def test_every_command_and_status_field_is_on_the_commands_page():
    page = PAGES[PROJECT_ROOT / "docs/commands.md"]
    names = [f"`prizm {it}" for it in COMMANDS] + [f"`{it}`" for it in Status.__struct_fields__]

    assert [name for name in names if name not in page] == []


def test_every_key_is_described_beside_its_section():
    sections = msgspec.to_builtins(Config()) | {"deploy.NAME": DeployTarget.__struct_fields__}
    missing = [
        (section, key)
        for section, keys in sections.items()
        for key in keys
        if not any(
            f"[{section}]" in it and re.search(rf"\b{key}(`| =|\]\])", it) for it in PAGES.values()
        )
    ]

    assert missing == []


def test_every_link_leads_somewhere():
    def anchors(text):
        headings = re.findall(r"(?m)^#+ (.+)", text.lower())
        return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]

    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append((page.name, name, anchor))

    assert broken == []
