"""Asks a CLI something that needs no model, such as its version or its login."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from prizm.processes import jobs

TIMEOUT_SECONDS = 60


class Printed(NamedTuple):
    # None if it did not end in time.
    code: int | None
    stdout: str
    stderr: str


def query(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path | None = None, stdin: bytes = b""
) -> Printed:
    with tempfile.TemporaryDirectory(prefix="prizm-query-") as temporary:
        folder = Path(temporary)
        job = jobs.Job(argv=argv, cwd=cwd or folder, env=env, stdin=stdin, timeout=TIMEOUT_SECONDS)
        output = jobs.run(job, folder)
        stdout = b"".join(output.lines()).decode(errors="replace")
        return Printed(output.exit.code, stdout, output.stderr_tail())
