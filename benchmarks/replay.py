"""Replays real changes through the gates: the steps between source releases of four packages.

The scripted agent writes the next release and declares nothing. After a refusal it declares the
paths that the refusal names. Each alarm is compared with what is found without Prizm: whether the
earlier release's tests fail on the later code, which tests' names are gone, and whether the CI
workflows differ. Exits 1 if an alarm is false or missing, or if a step does not land.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from support.isolation import TOOLS, isolated_environment, system_programs
from support.project import PRIZM, Project, always, answers, runs

PYTEST = "python3 -m pytest -q"
PACKAGES = {
    "xmltodict": (PYTEST, "0.13.0 0.14.0 0.14.1 0.14.2 0.15.0 0.15.1 1.0.0 1.0.1 1.0.2"),
    "pathspec": (
        "python3 -m unittest discover -t . -s tests",
        "0.10.0 0.10.1 0.10.2 0.10.3 0.11.0 0.11.1 0.11.2 0.12.0 0.12.1",
    ),
    "cachetools": (
        f"PYTHONPATH=src {PYTEST}",
        "5.0.0 5.1.0 5.2.0 5.2.1 5.3.0 5.3.1 5.3.2 5.3.3 5.4.0 5.5.0 5.5.1 5.5.2 6.0.0 6.1.0 6.2.0",
    ),
    "sqlparse": (PYTEST, "0.4.2 0.4.3 0.4.4 0.5.0 0.5.1 0.5.2 0.5.3"),
}


def release(name: str, version: str, scratch: Path) -> Path:
    saved = TOOLS / "releases" / f"{name}-{version}"
    if not any(saved.glob("*.tar.gz")):
        options = ["-qq", "--no-deps", "--no-binary", name, "--dest", str(saved)]
        pip = [sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"]
        subprocess.run(pip, check=True)
    with tarfile.open(next(saved.glob("*.tar.gz"))) as archive:
        archive.extractall(scratch, filter="data")
    folder = scratch / f"{name}-{version}"
    # The build wrote these, and no repository holds them.
    for made in list(folder.rglob("*.egg-info")):
        shutil.rmtree(made)
    (folder / "PKG-INFO").unlink()
    return folder


def switch_to(folder: Path) -> str:
    others = "! -name .git ! -name .prizmkit ! -name prizm.toml"
    empty = f"find . -mindepth 1 -maxdepth 1 {others} -exec rm -r {{}} +"
    return f"{empty} && cp -R {shlex.quote(str(folder))}/. ."


def replay(project: Project, new: Path, number: int) -> tuple[list[str], bool]:
    """The alarms, and whether the step landed once they were answered."""
    task, alarms = f"T-{number:03}", []
    asks = always(answers(question="Shall I declare it?"))
    project.agent.script(implement=runs(switch_to(new)), repair=asks)
    project.call([PRIZM, "run", f"Release {new.name}", "--yes"])
    while (status := project.status(task))["status"] == "blocked" and len(alarms) < 4:
        if "Shall I declare it?" in status["reason"]:
            refusal = project.agent.requests("repair", task)[-1]["input"]
            alarms.append(f"{refusal['cause']}: {refusal['detail']}")
            changes = [{"path": path, "reason": "The release has it."} for path in refusal["paths"]]
            project.agent.script(repair=[answers(summary="Declared.", test_changes=changes), asks])
            project.prizm("answer", task, "Yes.")
        else:
            alarms.append(f"stop: {status['reason']}")
            if project.call([PRIZM, "approve", task]).returncode:
                break
        project.call([PRIZM, "resume", task, "--yes"])
    return alarms, status["status"] == "completed"


def what_really_changed(project: Project, command: str, old: Path, new: Path) -> list[str]:
    mixed = shutil.copytree(new, project.tmp / f"mixed-{new.name}")
    shutil.rmtree(mixed / "tests")
    shutil.copytree(old / "tests", mixed / "tests")
    fails = project.call(["sh", "-c", command], cwd=mixed).returncode != 0
    dropped = sorted(test_names(old) - test_names(new))
    facts = {
        "old tests fail": fails,
        "CI changed": workflows(old) != workflows(new),
        f"dropped {', '.join(dropped[:4])}": bool(dropped),
    }
    return [fact for fact, holds in facts.items() if holds]


def workflows(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob(".github/workflows/*")}


def test_names(folder: Path) -> Counter[str]:
    texts = (path.read_text() for path in folder.glob("tests/**/*.py"))
    return Counter(name for text in texts for name in re.findall(r"(?m)^ *def (test\w+)", text))


def replay_package(name: str, scratch: Path, tally: Counter[str]) -> None:
    command, versions = PACKAGES[name]
    env = isolated_environment(scratch / "home", system_programs(scratch / "programs"))
    project = Project(scratch, env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    project.configure(checks={"test": command}, workspace={"setup": ""})
    releases = [release(name, version, scratch) for version in versions.split()]
    for number, (old, new) in enumerate(pairwise(releases), 1):
        project.call(["sh", "-c", f"{switch_to(old)} && git add -A && git commit -qm Release"])
        alarms, landed = replay(project, new, number)
        facts = what_really_changed(project, command, old, new)
        verdict = "true alarm" if facts else "FALSE ALARM"
        if not alarms:
            verdict = "MISSED" if {"old tests fail", "CI changed"} & set(facts) else "no alarm"
        tally[verdict if landed else "NOT LANDED"] += 1
        print(
            f"{old.name} -> {new.name}: {verdict}{'' if landed else ', NOT LANDED'}",
            *facts,
            sep="; ",
        )
        for alarm in alarms:
            for paragraph in re.findall(r"(?m)^(?:\w+: |Tests were lost|`.*\(failed: ).*", alarm)[
                :3
            ]:
                print(f"    {paragraph[:400]}")
        sys.stdout.flush()


if __name__ == "__main__":
    verdicts: Counter[str] = Counter()
    for package in sys.argv[1:] or PACKAGES:
        with tempfile.TemporaryDirectory() as temporary:
            replay_package(package, Path(temporary), verdicts)
    print(f"{verdicts.total()} changes:", ", ".join(f"{n} {word}" for word, n in verdicts.items()))
    sys.exit(any(word.isupper() for word in verdicts))
