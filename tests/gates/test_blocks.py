"""Reading the test parts of source files, manifests and scripts."""

import tomllib
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.gates.integrity.blocks import graft, make_entries, rust_tests, sections
from prizm.gates.integrity.scripts import Scripts, cannot_fail

RUST_TESTS = """\
#[cfg(test)]
#[allow(unused)]
mod tests {
    #[test]
    fn braces<'a>() { let _ = ("}", r#"}"}"#, '}', '\\'', [0u8; 2]); /* } */ } // }
}"""
RUST = f"""\
// #[test] fn commented() {{}}
#[cfg(not(test))]
mod real {{}}
{RUST_TESTS}
pub fn after() {{}}
#[tokio::test]
async fn loose(a: [u8; 2]) {{}}
#[cfg(test)] mod more;
"""
MAKEFILE = "all: a.o\n\tcc a.o\n\nunit: all\n\t./a \\\n  --fast\n\n\t./b\nTESTS += x\n"


def test_rust_tests_are_found_whatever_their_strings_and_comments_hold():
    found = {name: RUST[start:end] for name, start, end in rust_tests(RUST)}

    assert list(found) == ["mod tests", "fn loose", "mod more"]
    assert found["mod tests"] == RUST_TESTS


def test_a_graft_keeps_the_hosts_product_settings():
    donor = '[project]\r\nname = "old"\r\n[tool.pytest.ini_options] # x\r\naddopts = "-x"\r\n'
    host = '[tool.coverage.run]\nomit = "*"\n[project]\nname = "new"\n'

    assert tomllib.loads(graft(host, donor, sections)) == {
        "project": {"name": "new"},
        "tool": {"pytest": {"ini_options": {"addopts": "-x"}}},
    }


def test_a_graft_keeps_the_hosts_build_rules():
    host = "all: b.o\n\tcc b.o\nunit:\n\ttrue\nTESTS += y\n"

    grafted = graft(host, MAKEFILE, partial(make_entries, goals={"unit"}))

    assert grafted.split() == MAKEFILE.replace("a.o", "b.o").split()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("CI=1 bash -eu 'my checks.sh' app.py", {"my checks.sh"}),
        ("cd web && npm run unit", {"web/prepare.js", "web/run.js"}),
        ("uv run python -m runtests && grep x app.py", {"runtests.py"}),
        ("make -C web test", {"web/test.sh"}),
        ("python3 -m app; ruff check app.py", set()),
    ],
)
def test_a_command_is_followed_to_its_scripts_and_not_to_its_data(command, expected):
    files = dict.fromkeys(["my checks.sh", "app.py", "runtests.py", "web/test.sh"], "")
    files |= dict.fromkeys(["web/prepare.js", "web/run.js", "web/app.js"], "")
    files["web/Makefile"] = "test:\n\t@$(SHELL_FLAGS) true; sh test.sh && node app.js\n"
    files["web/package.json"] = (
        '{"scripts": {"preunit": "node prepare.js", "unit": "run-s unit:*", '
        '"unit:a": "node run.js && npm run unit", "start": "node app.js"}}'
    )
    scripts = Scripts(files.get)

    scripts.follow(command, ".")

    assert scripts.files == expected


def test_a_script_that_cannot_fail_is_told_from_one_that_can():
    gutted = ["", "true", "echo ok # jest", "#!/bin/sh\nset -e\nexit 0\npytest", "jest || true"]
    gutted += ["pytest -q; exit 0", "npm test || echo failed"]
    sound = ["jest", "rm -f x || true\npytest", "pytest\nexit 0 # never", "echo a && ./run"]
    sound += ["pytest || exit 1", "rm -r .pytest_cache || true\npytest"]

    assert list(filter(cannot_fail, gutted + sound)) == gutted


PIECES = [*RUST.splitlines(), *MAKEFILE.splitlines(), "[tool.pytest]", "[[test]]", *"\"'\\{}()#\t"]


@given(
    st.lists(st.sampled_from([*PIECES, "\n", "\r\n", "sh ", "make ", "cd ", "-c "])).map("".join)
)
def test_any_text_can_be_read_and_grafts_onto_itself_unchanged(text):
    for find in (rust_tests, sections, partial(make_entries, goals={"unit"})):
        assert graft(text, text, find) == text
    Scripts(lambda path: text if len(path) < 20 else None).follow(text, ".")
