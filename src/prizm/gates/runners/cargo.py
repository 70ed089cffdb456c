"""`cargo test`: everything comes from its output."""

import re
from pathlib import PurePosixPath

from prizm.gates.runners.commands import Launch, has_option
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

NAME = "cargo"
# Unit tests sit inside source files, and only their results show that they changed.
TEST_FILES = ["tests/", "tests.rs", "*_test.rs", "*_tests.rs", "*.snap"]
CONFIG_FILES = ["Cargo.toml", "**/.cargo/config.toml", "**/.cargo/config"]

COUNTS: dict[str, Outcome] = {"passed": "passed", "failed": "failed", "ignored": "skipped"}
SUMMARY = r"(?m)^test result: \w+\. (\d+ passed; \d+ failed; \d+ ignored)"
TARGET = r"(?m)^ +(?:Running (?:unittests )?(.+\.rs) \(.*?([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))$"
TEST = r"(?m)^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)\b"
MEANINGS: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def instrument(launch: Launch) -> None:
    for step in launch.steps:
        # Otherwise the tests after the first failing program would seem to have vanished.
        if step.words[:2] == ["cargo", "test"] and not has_option(step.words, "--no-fail-fast"):
            step.text = re.sub(r"\bcargo\s+test\b", r"\g<0> --no-fail-fast", step.text, count=1)


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    pieces = re.split(TARGET, output)
    if not summaries and len(pieces) == 1:
        return None
    reading = Reading(needs_full_rerun=not re.search(r"(?m)^error: \d+ targets? failed", output))
    for summary in summaries:
        reading.count(summary, COUNTS)
    for index in range(1, len(pieces), 4):
        source, program, documented, body = pieces[index : index + 4]
        for name, word in re.findall(TEST, body):
            if documented:
                # Without the line number, which any edit above it changes.
                item = re.sub(r" ?\(line \d+\)", "", name)
                reading.add(f"{documented} {item}", MEANINGS[word], file=name.partition(" - ")[0])
            else:
                file = _file(source, name, reports)
                reading.add(f"{program} {source}::{name}", MEANINGS[word], name, file)
        if not re.search(SUMMARY, body):
            # It crashed, or has a harness of its own.
            reading.hides_tests = reading.needs_full_rerun = True
            if re.search(r"(?m)^error: test failed", body):
                reading.add(f"{program} {source}", "failed")
    return reading


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    if words[:2] != ["cargo", "test"] or "--" in words:
        return None
    return ["--", "--exact", *sorted({test.name for test in failed})]


def _file(source: str, name: str, reports: Reports | None) -> str | None:
    """The file of the test's module. Cargo does not say which member of a workspace it is in."""
    manifest = reports.root / "Cargo.toml" if reports else None
    if not (reports and manifest and manifest.is_file()) or b"[workspace" in manifest.read_bytes():
        return None
    modules = name.split("::")[:-1]
    for length in range(len(modules), 0, -1):
        module = PurePosixPath(source).parent.joinpath(*modules[:length])
        for file in (f"{module}.rs", f"{module}/mod.rs"):
            if (reports.root / file).is_file():
                return file
    return source
