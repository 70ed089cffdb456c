"""How `prizm import` grows with a backlog: CPU time for 10,000 tasks against that for 1,000."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from support.backlog_formats import FORMATS, save

PRIZM = Path(sys.executable).with_name("prizm")


def cpu_seconds(folder: Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([PRIZM, "import", "."], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def first_and_repeat(name: str, count: int) -> tuple[float, float]:
    tasks = [(f"Build part {number} of the shop", number % 3 == 0) for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        save(Path(folder), FORMATS[name](tasks))
        return cpu_seconds(Path(folder)), cpu_seconds(Path(folder))


if __name__ == "__main__":
    print(f"{'Format':20}{'1,000':>8}{'10,000':>8}{'ratio':>7}{'repeat':>8}")
    for name in FORMATS:
        small, _ = first_and_repeat(name, 1_000)
        large, repeat = first_and_repeat(name, 10_000)
        print(f"{name:20}{small:7.2f}s{large:7.2f}s{large / small:7.1f}{repeat:7.2f}s", flush=True)
