"""What the guards and the receipt add to a task with a 1 s suite, against the suite alone."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from prizm.gates.artifacts import clean_commit
from prizm.gates.screen import holds_of, refusal_of
from prizm.gates.secrets import scanning
from prizm.lifecycle.events import Checked
from prizm.project.config import GuardsConfig
from prizm.repo.change_ids import change_id
from prizm.repo.repository import Repository
from support.isolation import isolated_environment, system_programs
from support.project import Project

SUITE_SECONDS = 1.0
ROUNDS = 5
# Code and summary. A word such as `sha256sum` is enough to start Kingfisher.
CASES = {
    "nothing to scan": ("total = first + second", "Add them up."),
    "code is scanned": ("run('sha256sum')", "Add them up."),
    "code and message are scanned": ("run('sha256sum')", "Call sha256sum."),
}


def ratio(project: Project, code: str, summary: str) -> float:
    repo, guards = Repository.find(project.root), GuardsConfig()
    old = project.git("rev-parse", "HEAD")
    new = project.commit({f"module_{time.monotonic_ns()}.py": f"{code}\n" * 200})
    started = time.monotonic()
    assert refusal_of(repo, old, new, guards, []) is None and not holds_of(repo, old, new, guards)
    with scanning(repo, old, new, guards) as with_scan:
        time.sleep(SUITE_SECONDS)
        assert with_scan(Checked(new, [], "passed")).outcome == "passed"
    change_id(repo, old, new)
    clean_commit(repo, old, new, summary, guards)
    return (time.monotonic() - started) / SUITE_SECONDS


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    project = Project(
        folder, isolated_environment(folder / "home", system_programs(folder / "bin"))
    )
    os.environ.clear()
    os.environ.update(project.env)
    for name, case in CASES.items():
        print(f"{name}: {statistics.median(ratio(project, *case) for _ in range(ROUNDS)):.2f}x")
