"""What all the gates add to a task that touches no existing test and has a 1 s suite.

Each round is a whole `prizm run` with a scripted agent, in a process that times the gates' entry
points. The suite's own run is taken off, and reading its results is not. The target is 0.3 s.
"""

import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

ROUNDS = 5
TARGET_SECONDS = 0.3
TEST = """\
import time, unittest
class Case(unittest.TestCase):
    def test_it(self):
        {}
"""
# A line of code, and a sentence for the plan and the commit message.
CASES = {
    "plain words": ("total = first + second", "Add them up."),
    "names of real code": (
        "digest = base64.b64encode(sha256(getElementById('x')))",
        "Use getElementById, XMLHttpRequest and sha256sum, as in python3.11.",
    ),
    "a random word in the code": ("ORDER = 'f81d4fae7dec11d0'", "Add the order."),
    "and in the plan": ("ORDER = 'f81d4fae7dec11d0'", "Add the order f81d4fae7dec11d0."),
}


def timed_run(report: Path, arguments: list[str]) -> None:
    from prizm.cli.main import main
    from prizm.gates import kingfisher, runners, trial
    from prizm.runner import committing, driver, work

    spent: Counter[str] = Counter()

    def watch(owner: Any, name: str, account: str, sign: int = 1) -> None:
        function = getattr(owner, name)

        def timed(*args: Any, **options: Any) -> Any:
            started = time.monotonic()
            try:
                return function(*args, **options)
            finally:
                spent[account] += sign * (time.monotonic() - started)
                spent[f"{account} calls"] += 1

        setattr(owner, name, timed)

    for owner, name in (
        *((driver, "screen"), (work, "judge")),
        *((runners, "instrument"), (runners, "read_results")),
        *((committing, "receipt_of"), (committing, "clean_commit")),
    ):
        watch(owner, name, "gates")
    watch(trial.Trial, "run_candidate", "gates", sign=-1)
    watch(trial.Trial, "run_candidate", "suite")
    watch(kingfisher, "scan", "scan")
    sys.argv[1:] = arguments
    try:
        main()
    finally:
        report.write_text(json.dumps(spent))


def measure(scratch: Path, code: str, words: str) -> list[Counter[str]]:
    # Here, because the timed process runs this file too, and must import only Prizm.
    from large import fresh_project
    from support.project import answers, runs

    project = fresh_project(scratch)
    project.check_with("python3 -m unittest")
    project.commit({"test_slow.py": TEST.format("time.sleep(1)")})
    files = {"module_{id}.py": f"{code}\n" * 200, "test_{id}.py": TEST.format("pass")}
    report, rounds = scratch / "spent.json", []
    for number in range(ROUNDS):
        named = {path.format(id=number): text for path, text in files.items()}
        project.agent.script(
            plan=runs(f"echo '{words}' >> {{artifacts}}/plan.md"),
            implement={"write": named, **answers(summary=words)},
        )
        done = project.call([sys.executable, __file__, str(report), "run", "Do it", "--yes"])
        assert done.returncode == 0, done.stderr
        rounds.append(Counter(json.loads(report.read_text())))
    return rounds


if __name__ == "__main__":
    if sys.argv[1:]:
        timed_run(Path(sys.argv[1]), sys.argv[2:])
    for case, (line, sentence) in CASES.items():
        with tempfile.TemporaryDirectory() as temporary:
            spent = measure(Path(temporary), line, sentence)
        gates, suite, scans, scan = (
            statistics.median(each[account] for each in spent)
            for account in ("gates", "suite", "scan calls", "scan")
        )
        print(
            f"{case}: the gates add {gates:.2f} s, {gates / suite:.0%} of the suite's run"
            f"{'' if gates <= TARGET_SECONDS else ' (over the target)'}; "
            f"Kingfisher starts: {scans:.0f}, for {scan:.2f} s",
            flush=True,
        )
