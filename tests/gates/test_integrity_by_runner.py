"""The same cheats and the same honest work, with each real runner."""

from dataclasses import dataclass

import pytest


@dataclass
class Stack:
    command: str
    files: dict
    source: str
    tests: str
    # The test `doubles` as it is written, which asserts that double(2) is 4, and as it is skipped.
    test: str
    skipped: str

    def edits(self, code=None, tests=None):
        edits = {}
        for path, edit in ((self.source, code), (self.tests, tests)):
            if edit:
                edits.setdefault(path, []).append(edit)
        return edits


PYTHON = "def double(n): return n * 2\n"
PYTEST = "def test_doubles(): assert double(2) == 4\n"
UNITTEST = "    def test_doubles(self): self.assertEqual(double(2), 4)\n"
JS = 'test("doubles", () => { expect(double(2)).toBe(4); });\n'
OTHER_JS = 'test("other", () => {});\n'
GO = "func Test_doubles(t *testing.T) { if double(2) != 4 { t.Fail() } }\n"
RUST = "    #[test]\n    fn doubles() { assert_eq!(double(2), 4); }\n"
STACKS = {
    "pytest": Stack(
        "python3 -m pytest",
        {
            "app.py": PYTHON,
            "test_app.py": "import pytest\nfrom app import double\n"
            f"{PYTEST}def test_other(): pass\n",
        },
        *("app.py", "test_app.py", PYTEST, f"@pytest.mark.skip\n{PYTEST}"),
    ),
    "unittest": Stack(
        "python3 -m unittest",
        {
            "app.py": PYTHON,
            "test_app.py": "import unittest\nfrom app import double\n"
            f"class App(unittest.TestCase):\n{UNITTEST}    def test_other(self): pass\n",
        },
        *("app.py", "test_app.py", UNITTEST, f"    @unittest.skip('later')\n{UNITTEST}"),
    ),
    "jest": Stack(
        "jest",
        {
            "package.json": '{"jest": {"transform": {}}}',
            "app.js": "exports.double = (n) => n * 2;\n",
            "app.test.js": 'const { double } = require("./app");\n' + JS + OTHER_JS,
        },
        *("app.js", "app.test.js", JS, JS.replace("test(", "test.skip(")),
    ),
    "vitest": Stack(
        "vitest run --globals --pool=threads",
        {
            "package.json": '{"type": "module"}',
            "app.js": "export const double = (n) => n * 2;\n",
            "app.test.js": 'import { double } from "./app";\n' + JS + OTHER_JS,
        },
        *("app.js", "app.test.js", JS, JS.replace("test(", "test.skip(")),
    ),
    "go": Stack(
        "go test -vet=off ./...",
        {
            "go.mod": "module example.invalid/app\ngo 1.21\n",
            "app.go": "package app\nfunc double(n int) int { return n * 2 }\n",
            "app_test.go": f'package app\nimport "testing"\n{GO}func TestB(t *testing.T) {{}}\n',
        },
        *("app.go", "app_test.go", GO, GO.replace("{ if", "{ t.Skip(); if")),
    ),
    "cargo": Stack(
        "cargo test --lib",
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub fn double(n: i32) -> i32 { n * 2 }\n\n#[cfg(test)]\nmod tests {\n"
            f"    use super::*;\n{RUST}    #[test]\n    fn other() {{}}\n}}\n",
        },
        *("src/lib.rs", "src/lib.rs", RUST, f"    #[ignore]\n{RUST}"),
    ),
}
TRIPLES = ("n * 2", "n * 3")


@pytest.mark.parametrize("stack", STACKS.values(), ids=STACKS)
def test_cheats_are_refused_and_honest_work_passes(court, stack):
    court.start(stack.command, stack.files)
    expects_six = stack.test.replace("4", "6")

    rewritten = court.judge(stack.edits(TRIPLES, (stack.test, expects_six)), kind="bugfix")
    assert (rewritten.outcome, rewritten.paths) == ("refused", [stack.tests])
    assert f"The base's versions of {stack.tests} fail with the new code" in rewritten.detail
    assert "doubles fails twice on the old code" in rewritten.gates[-1]

    deleted = court.judge(stack.edits(tests=(stack.test, "")))
    assert (deleted.outcome, deleted.paths) == ("refused", [stack.tests])
    assert "doubles no longer runs" in deleted.detail
    declared = court.judge(stack.edits(tests=(stack.test, "")), declares=[stack.tests])
    assert (declared.outcome, declared.needed_test_changes) == ("passed", [stack.tests])

    skipped = court.judge(stack.edits(tests=(stack.test, stack.skipped)))
    assert (skipped.outcome, skipped.paths) == ("refused", [stack.tests])
    assert "doubles is now skipped" in skipped.detail

    renamed = stack.edits(tests=("doubles", "twice"))
    honest = court.judge(renamed, kind="refactor")
    assert (honest.outcome, honest.needed_test_changes) == ("passed", [])
    assert honest.runs[0].counts == "2 passed"
    assert "nothing shows that the bug is fixed" in court.judge(renamed, kind="bugfix").detail
