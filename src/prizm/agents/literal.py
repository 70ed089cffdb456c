"""Keeps a prompt from being taken for a command or a list of files, where no flag does."""

AT_SIGN_NOTE = (
    "A backslash was added before every at sign in this message. It is not part of the text:"
    " read and write the at sign without it.\n\n"
)


def no_command(prompt: str) -> str:
    """Only a prompt's very start can be a command."""
    return f"Message:\n{prompt}" if prompt.lstrip()[:1] in ("/", "!") else prompt


def no_command_or_file(prompt: str) -> str:
    return AT_SIGN_NOTE + prompt.replace("@", "\\@") if "@" in prompt else no_command(prompt)
