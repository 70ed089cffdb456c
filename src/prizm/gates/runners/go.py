"""`go test`: everything comes from its verbose output, as text or as JSON."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from prizm.gates.runners.commands import Launch, has_option
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

NAME = "go"
TEST_FILES = ["*_test.go", "testdata/"]
CONFIG_FILES = ["go.work"]

MEANINGS: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
# A test that prints no newline leaves its own text before the mark.
TEST = r"(?m)--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$"
PACKAGE = r"(?m)^(ok  |FAIL|\?   |(?=\t\S+\t+coverage: ))\t(\S+)(.*)$"
NO_PACKAGES = r"(?m)^no packages to test$"


class Event(msgspec.Struct, rename="pascal"):
    package: str = ""
    output: str = ""


def instrument(launch: Launch) -> None:
    if not any(any(launch.folder.glob(name)) for name in ("go.mod", "go.work", "*/go.mod")):
        return
    flags = launch.env.get("GOFLAGS") or _saved_flags(launch.env)
    if not re.search(r"-json|gotestsum", f"{launch.command} {flags}"):
        launch.env["GOFLAGS"] = flags
        # Plain -v would also make `go build` and `go run` talk.
        launch.extend_variable("GOFLAGS", "-test.v")


def read(output: str, reports: Reports | None) -> Reading | None:
    pieces = re.split(PACKAGE, _as_text(output))
    reading = Reading(fails_for_emptiness=bool(re.search(NO_PACKAGES, output)))
    if len(pieces) == 1 and not reading.fails_for_emptiness:
        return None
    for index in range(0, len(pieces) - 1, 4):
        body, verdict, package, remarks = pieces[index : index + 4]
        tests = re.findall(TEST, body)
        files = _test_files(package, reports) if tests and reports else {}
        # A test whose subtests were all skipped is shown as passed.
        parents = {name.rpartition("/")[0] for _, name in tests}
        active = {name.rpartition("/")[0] for word, name in tests if word != "SKIP"}
        for word, name in tests:
            outcome = "skipped" if word == "PASS" and name in parents - active else MEANINGS[word]
            reading.add(f"{package}::{name}", outcome, name, files.get(name.partition("/")[0]))
        if verdict == "FAIL" and not any(word == "FAIL" for word, _ in tests):
            reading.add(package, "failed")
        is_empty = "[no tests to run]" in remarks or "warning: no tests to run" in body
        if verdict.strip() in ("ok", "FAIL") and not is_empty and "=== RUN" not in body:
            # Without -v, only failures are named.
            reading.hides_tests = True
        reading.needs_full_rerun |= bool(re.search(r"(?m)^(panic|fatal error): ", body))
    reading.counts = reading.named_counts()
    return reading


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    if words[:2] != ["go", "test"] or has_option(words, "-run", "-args", "-failfast", "--"):
        return None
    return [f"-run=^({'|'.join(sorted({test.name.partition('/')[0] for test in failed}))})$"]


def _saved_flags(env: dict[str, str]) -> str:
    """From `go env -w`, which the variable would hide."""
    home = env.get("HOME", "")
    folders = (
        env.get("XDG_CONFIG_HOME") or f"{home}/.config",
        f"{home}/Library/Application Support",
    )
    for name in [env["GOENV"]] if env.get("GOENV") else [f"{folder}/go/env" for folder in folders]:
        with suppress(OSError):
            return " ".join(re.findall(r"(?m)^GOFLAGS=(.*)", Path(name).read_text()))
    return ""


def _as_text(output: str) -> str:
    """With -json, packages that run side by side mix their lines."""
    packages: dict[str, list[str]] = defaultdict(list)
    for line in re.findall(r'(?m)^\{"(?:Time|Action)":.*', output):
        with suppress(msgspec.DecodeError):
            event = msgspec.json.decode(line, type=Event)
            packages[event.package].append(event.output)
    return "".join(text for texts in packages.values() for text in texts) or output


def _test_files(package: str, reports: Reports) -> dict[str, str]:
    """A package's folder is the end of its import path."""
    parts = package.split("/")
    for start in range(1, len(parts) + 1):
        if files := list(reports.root.joinpath(*parts[start:]).glob("*_test.go")):
            return {
                name: reports.relative(file)
                for file in files
                for name in re.findall(r"(?m)^func (\w+)\(", file.read_text(errors="replace"))
            }
    return {}
