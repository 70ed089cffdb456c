"""Makes the demo's repository."""

import json
import shlex
import sys
from pathlib import Path

from prizm.repo.git import git

REQUIREMENT = "Add a --json flag to wordcount"

PROGRAM = '''\
"""Counts the words on standard input."""

import sys


def report(text, args):
    return f"{len(text.split())} words"


if __name__ == "__main__":
    print(report(sys.stdin.read(), sys.argv[1:]))
'''

TESTS = """\
import unittest

from wordcount import report


class Report(unittest.TestCase):
    def test_counts_words(self):
        self.assertEqual(report("to be or not", []), "4 words")
"""


def make_sample(folder: Path) -> None:
    agent = [sys.executable, "-I", str(Path(__file__).with_name("agent.py"))]
    test = f"{shlex.quote(sys.executable)} -m unittest"
    config = (
        f'[agent]\nname = "command"\ncommand = {json.dumps(agent, ensure_ascii=False)}\n\n'
        f"[checks]\ntest = {json.dumps(test, ensure_ascii=False)}\n"
    )
    files = {"wordcount.py": PROGRAM, "test_wordcount.py": TESTS, "prizm.toml": config}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    git(folder, "init", "--quiet", "--initial-branch=main", "--template=")
    # The user's own identity, hooks and signing key have no business with a sample.
    settings = {
        "user.name": "Prizm demo",
        "user.email": "demo@example.invalid",
        "commit.gpgSign": "false",
        "core.hooksPath": ".git/hooks",
    }
    for key, value in settings.items():
        git(folder, "config", key, value)
    git(folder, "add", "--force", ".")
    git(folder, "commit", "--quiet", "--message=feat: count words")
