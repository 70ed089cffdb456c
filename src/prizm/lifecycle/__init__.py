"""The rules: events fold into a task, and a task names its next action. Pure, no I/O."""

# PrizmKit's folder. It holds records, so no check or review depends on what is in it.
KIT = ".prizmkit"
DOCS = f"{KIT}/prizm-docs"
