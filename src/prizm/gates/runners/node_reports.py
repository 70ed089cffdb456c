"""What Jest and Vitest share: the JSON report, how it is asked for, and selection by name."""

import json
import re
import shutil
from pathlib import Path

import msgspec

from prizm.gates.runners.commands import Launch
from prizm.gates.runners.results import Outcome, Reading, Reports, TestCase

EXTENSIONS = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")
TEST_FILES = [
    *(f"*.{kind}.{extension}" for kind in ("test", "spec") for extension in EXTENSIONS),
    *("__tests__/", "__mocks__/", "__snapshots__/", "__fixtures__/", "*.snap"),
]
MEANINGS: dict[str, Outcome] = {
    "passed": "passed",
    "failed": "failed",
    **dict.fromkeys(("skipped", "todo"), "skipped"),
}
COVERAGE = r"% Stmts|Coverage summary|Coverage enabled|coverage threshold"
PRELOAD = Path(__file__).with_suffix(".cjs")


class Assertion(msgspec.Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str]


class FileResult(msgspec.Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[Assertion]


class Report(msgspec.Struct, rename="camel"):
    test_results: list[FileResult]


def instrument(launch: Launch) -> None:
    # Not for other projects, whose tests may start Node programs by the hundred.
    manifests = (launch.folder.glob(f"{depth}package.json") for depth in ("", "*/"))
    if any(map(any, manifests)):
        preload = shutil.copyfile(PRELOAD, launch.report_dir / PRELOAD.name)
        launch.extend_variable(
            "NODE_OPTIONS", f"--require {json.dumps(str(preload), ensure_ascii=False)}"
        )


def read_reports(runner: str, reports: Reports | None, reading: Reading) -> None:
    if not reports:
        return
    for path in sorted(reports.folder.glob(f"{runner}.report.*")):
        try:
            report = msgspec.json.decode(path.read_bytes(), type=Report)
        except msgspec.DecodeError:
            continue
        for result in report.test_results:
            file = reports.relative(result.name)
            for test in result.assertion_results:
                name = " > ".join([*test.ancestor_titles, test.title])
                reading.add(f"{file}::{name}", MEANINGS.get(test.status, "skipped"), name, file)
            statuses = {test.status for test in result.assertion_results}
            if result.status == "failed" and "failed" not in statuses:
                reading.add(file, "failed", file=file)


def name_pattern(failed: list[TestCase]) -> str:
    # The runners join a test's titles with a space, and a title may hold " > " itself.
    names = (" (?:> )?".join(map(escape, test.name.split(" > "))) for test in failed)
    return f"--testNamePattern=(?:{'|'.join(names)})$"


def escape(text: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)
