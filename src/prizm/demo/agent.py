"""The demo's agent. It is a script with fixed answers, and a small example of the protocol."""

import json
import sys
from pathlib import Path
from typing import Any

SPEC = """\
# A --json flag for wordcount

Scripts need the count without parsing prose. Other output formats are out of scope.

## Acceptance Criteria

- With --json, the output is a JSON object whose "words" is a number.
- Without it, the output is unchanged.
"""

PLAN = """\
# Plan: a --json flag

`report` already receives the arguments, so the flag is one branch there.

## Tasks

- [ ] Handle --json in wordcount.py
- [ ] Test it in test_json.py
"""

TEST = """\
import json
import unittest

from wordcount import report


class Json(unittest.TestCase):
    def test_words_is_a_number(self):
        self.assertEqual(json.loads(report("to be", ["--json"])), {"words": 2})
"""

# The mistake that the demo's tests are there to catch.
WRONG, RIGHT = '{"words": str(len(text.split()))}', '{"words": len(text.split())}'


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def answer(step: str, given: dict[str, Any]) -> dict[str, Any]:
    program = Path("wordcount.py")
    match step:
        case "capabilities":
            return {"tools": [], "resume": True}
        case "plan":
            Path(given["artifact_dir"], "spec.md").write_text(SPEC)
            Path(given["artifact_dir"], "plan.md").write_text(PLAN)
            return {"summary": "One branch in report(), and a test."}
        case "implement":
            branch = f'    if "--json" in args:\n        return json.dumps({WRONG})\n'
            edit(program, "import sys", "import json\nimport sys")
            edit(program, '    return f"', f'{branch}    return f"')
            Path("test_json.py").write_text(TEST)
            edit(Path(given["artifact_dir"], "plan.md"), "- [ ]", "- [x]")
            return {
                "summary": "With --json, print the count as a JSON object for scripts.",
                "coverage": [
                    {"criterion": "JSON output", "tests": ["test_words_is_a_number"]},
                    {"criterion": "Plain output is unchanged", "tests": ["test_counts_words"]},
                ],
            }
        case "repair":
            edit(program, WRONG, RIGHT)
            return {"summary": "The count was a string; it is now a number."}
        case "independent_review":
            return {"result": "NO_CORRECTION_NEEDED", "corrections": [], "summary": "Scripted."}
        case "retrospective":
            return {"summary": "Nothing worth keeping."}
    return {"findings": []}


if __name__ == "__main__":
    request = json.load(sys.stdin.buffer)
    reply = {"session": request["session"] or request["role"], "model": "scripted", "tools": []}
    print(json.dumps({**reply, "answer": answer(request["step"], request["input"])}))
