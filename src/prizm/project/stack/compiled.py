"""Go, Rust and Make projects."""

import re
import shlex
from itertools import islice

from prizm.project.stack.survey import Survey

# A crate with more source files than this is taken to have tests, unread.
RUST_FILES_READ = 200
RUST_TEST = r"(?m)#\[(\w+::)*\w*test\b|#\[cfg\(test\)\]|^\s*//[/!]\s*```"


def go_test(survey: Survey) -> str | None:
    if not survey.has("go.mod", "go.work") or not any(survey.named("*_test.go")):
        return None
    # `./...` stops at the edge of a module.
    used = re.findall(r"(?m)^\s*(?:use\s+)?(\.(?:/\S*)?)\s*(?://.*)?$", survey.text("go.work"))
    return shlex.join(["go", "test", *(f"{module.rstrip('/')}/..." for module in used or ["."])])


def go_setup(survey: Survey) -> str | None:
    downloads = survey.has("go.sum", "go.work.sum") and not survey.has("vendor/modules.txt")
    return "go mod download" if downloads and survey.has("go.mod", "go.work") else None


def cargo_test(survey: Survey) -> str | None:
    if not survey.has("Cargo.toml"):
        return None
    sources = list(islice(survey.named("*.rs"), RUST_FILES_READ))
    if len(sources) < RUST_FILES_READ and not any(
        "/tests/" in f"/{path}" or re.search(RUST_TEST, survey.text(path)) for path in sources
    ):
        return None
    manifest = survey.toml("Cargo.toml")
    # Beside a root package, Cargo would leave out the other members.
    return "cargo test --workspace" if {"workspace", "package"} <= set(manifest) else "cargo test"


def cargo_setup(survey: Survey) -> str | None:
    if not survey.has("Cargo.toml"):
        return None
    # Where the project keeps no lock file, it must come from set-up, or it would be committed.
    self_contained = survey.tracks("Cargo.lock") and "source = " not in survey.text("Cargo.lock")
    return None if self_contained else "cargo fetch"


def make_test(survey: Survey) -> str | None:
    name = next(filter(survey.has, ("GNUmakefile", "makefile", "Makefile")), None)
    rules = re.findall(r"(?m)^([^\s#:=][^#:=\n]*)::?(?![:=])", survey.text(name)) if name else []
    targets = " ".join(rules).split()
    return next((f"make {goal}" for goal in ("test", "tests", "check") if goal in targets), None)
