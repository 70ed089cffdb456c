"""pytest: counts from its summary, and each test from a JUnit report."""

import re
import shlex
from pathlib import Path

lazy from junitparser import JUnitXml, JUnitXmlError

from prizm.gates.runners.commands import Launch, has_option, runs_module
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

NAME = "pytest"
TEST_FILES = ["test_*.py", "*_test.py", "tests/", "test/", "__snapshots__/"]
CONFIG_FILES = [
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "setup.cfg", "tox.ini", "noxfile.py", ".coveragerc"),
]

REPORT = "pytest.report.xml"
OWN_REPORT = r"--junit-?xml|no:junitxml"
FIRST_COUNT = r"\d+ (?:x?passed|x?failed|skipped|deselected|errors?|warnings?)"
SUMMARY = rf"(?m)^(?:=+ )?(no tests ran|{FIRST_COUNT}(?:, \d+ [a-z ]+)*) in [\d.]+(?:s| seconds)\b"
MEANINGS: dict[str, Outcome] = {
    **dict.fromkeys(("passed", "xpassed"), "passed"),
    **dict.fromkeys(("failed", "error", "errors"), "failed"),
    **dict.fromkeys(("skipped", "xfailed"), "skipped"),
}
MARKS = {".": "passed", "X": "xpassed", "F": "failed", "E": "error", "s": "skipped", "x": "xfailed"}
CUT_SHORT_OR_COVERED = r"(?m)^!{3,} .* !{3,}$|^[-_]+ coverage: |^INTERNALERROR>"


def instrument(launch: Launch) -> None:
    files = filter(Path.is_file, (launch.folder / name for name in [*CONFIG_FILES, "Makefile"]))
    settings = [file.read_text(errors="replace") for file in files]
    own_options = launch.env.get("PYTEST_ADDOPTS", "")
    if not any(re.search(OWN_REPORT, text) for text in [launch.command, own_options, *settings]):
        option = shlex.quote(f"--junitxml={launch.report_dir / REPORT}")
        launch.extend_variable("PYTEST_ADDOPTS", option)


def read(output: str, reports: Reports | None) -> Reading | None:
    summaries = re.findall(SUMMARY, output)
    # With -qq there is no summary.
    marks = "".join(re.findall(r"(?m)^([.XFEsx]+) +\[ *\d+%\]$", output))
    if marks and not summaries:
        summaries = [", ".join(f"{marks.count(mark)} {word}" for mark, word in MARKS.items())]
    reading = Reading(needs_full_rerun=bool(re.search(CUT_SHORT_OR_COVERED, output)))
    for summary in summaries:
        reading.count(summary, MEANINGS)
        reading.has_expected_failures |= bool(re.search(r"\b[1-9]\d* xfailed", summary))
    # Exit code 5 is for having started no test, not even to skip it.
    reading.fails_for_emptiness = "[100%]" not in output
    if reports:
        _read_reports(output, reports, reading)
    return reading if summaries or reading.tests else None


def select(words: list[str], failed: list[TestCase]) -> list[str] | None:
    direct = words[:1] in (["pytest"], ["py.test"]) or runs_module(words, "pytest")
    # Node ids would add to the paths in the command, where -k narrows them.
    names = sorted({test.name.partition("[")[0] for test in failed})
    if not direct or has_option(words, "-k", "--") or not all(map(str.isidentifier, names)):
        return None
    return ["-k", " or ".join(names)]


def _read_reports(output: str, reports: Reports, reading: Reading) -> None:
    announced = map(Path, re.findall(r"(?m)^-+ generated xml file: (.+?) -+$", output))
    own = [path for path in announced if path.resolve().is_relative_to(reports.root)]
    rootdirs = re.findall(r"(?m)^rootdir: (.+?)(?:, \w+: .*)?$", output)
    rootdir = Path(rootdirs[0]) if len(set(rootdirs)) == 1 else reports.root
    for path in filter(Path.is_file, dict.fromkeys([reports.folder / REPORT, *own])):
        files: dict[str, tuple[str | None, list[str]]] = {}
        for place, name, outcome in _junit_cases(path):
            if place not in files:
                files[place] = _split_place(place, rootdir, reports)
            file, classes = files[place]
            reading.add("::".join(filter(None, [file, *classes, name])), outcome, name, file)


def _junit_cases(path: Path) -> list[tuple[str, str, Outcome]]:
    try:
        report = JUnitXml.fromfile(str(path))
    except SyntaxError, JUnitXmlError:
        # Cut off by a timeout.
        return []
    cases: list[tuple[str, str, Outcome]] = []
    for case in (case for suite in report for case in suite):
        outcome: Outcome = "skipped" if case.is_skipped else "passed"
        # A module that failed or was skipped whole has only a name.
        place, name = (case.classname, case.name) if case.classname else (case.name, "")
        cases.append(
            (place or "", name or "", "failed" if case.is_failure or case.is_error else outcome)
        )
    return cases


def _split_place(place: str, rootdir: Path, reports: Reports) -> tuple[str | None, list[str]]:
    """`tests.test_cart.TestTotal` gives the file and the classes of pytest's own node id."""
    parts = place.split(".")
    for length in range(len(parts), 0, -1):
        file = rootdir / ("/".join(parts[:length]) + ".py")
        if file.is_file():
            return reports.relative(file), parts[length:]
    return None, [place]
