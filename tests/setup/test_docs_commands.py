"""`prizm docs`."""

import json
import os
import time

import pytest

from prizm.project.docs.freshness import stale_docs
from prizm.project.docs.modules import modules
from prizm.repo.repository import Repository
from support.project import always, runs, wait_until, writes

ROOT, SHELF = ".prizmkit/prizm-docs/root.prizm", ".prizmkit/prizm-docs/shelf.prizm"
BRIEF = ".prizmkit/plans/project-brief.md"
DOCS = {
    ROOT: f"PRIZM_VERSION: 4\nPROJECT: p\nLANG: Python\nMODULE_INDEX:\n- shelf: s -> {SHELF}\n",
    SHELF: "MODULE: shelf\nFILES: 1\nRESPONSIBILITY: stock\nDEPENDENCIES: none\n"
    "TRAPS:\n- [HIGH] expiry is local time | FIX: convert | STALE_IF: zones/*.csv\n",
}
CODE = {"shelf/stock.py": "a = 1\n", "till/sale.py": "b = 1\n"}
FIRST_DOCS = {**DOCS, BRIEF: "# Project Brief\n[x] Count stock -> shelf/\n"}


def check(project, exits=0):
    return json.loads(project.prizm("docs", "check", "--json", exits=exits).stdout)


def test_check_reports_errors_stale_and_missing_docs(project):
    project.commit(CODE | DOCS)
    assert "2 docs: 0 errors, 0 stale, 1 missing" in project.prizm("docs", "check").stdout
    project.prizm("docs", "check", "--strict", exits=1)

    project.commit({"shelf/stock.py": "a = 2\n"})
    project.write({ROOT: DOCS[ROOT] + "- gone: g -> gone.prizm\n"})
    shown = project.prizm("docs", "check", exits=1).stdout

    assert f"error   {ROOT} points to gone.prizm" in shown
    assert f"stale   {SHELF} is older than shelf/stock.py" in shown
    assert "missing till has no doc" in shown


@pytest.mark.parametrize("ignored", ["", ".prizmkit/\n"])
def test_a_doc_is_stale_for_what_changed_after_it(project, ignored):
    def stale():
        return stale_docs(Repository.find(project.root))

    def later(seconds, *names):
        for name in names:
            os.utime(project.root / name, (time.time() + seconds,) * 2)

    project.commit({".gitignore": ignored, **CODE, **DOCS})
    later(10, SHELF)
    # As after switching branch: another time, and the same content.
    later(20, "shelf/stock.py")
    assert stale() == {}

    project.write({"shelf/new.py": "", "zones/eu.csv": "", "till/sale.py": "b = 2\n"})
    (project.root / "shelf/stock.py").unlink()
    later(20, "shelf", "shelf/new.py", "zones/eu.csv", "till/sale.py")
    assert stale() == {SHELF: ["shelf/new.py", "shelf/stock.py", "zones/eu.csv"]}

    project.write({SHELF: DOCS[SHELF] + "- [LOW] more\n"})
    later(30, SHELF)
    assert stale() == {}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("main.py tests/test_a.py", ""),
        ("a/x.py a/deep/y.py b/z.go", "a b"),
        ("src/p/main.py src/p/cli/x.py src/p/web/y.py tests/t.py", "src/p src/p/cli src/p/web"),
        ("packages/a/src/x.ts packages/b/y.ts tools/z.js", "packages/a packages/b tools"),
    ],
)
def test_modules(files, expected):
    assert sorted(modules(files.split())) == expected.split()


def test_show_takes_paths_as_they_are_typed(project):
    project.commit(CODE | DOCS)

    shown = project.prizm("docs", "show", "stock.py", cwd=project.root / "shelf").stdout

    assert "expiry is local time" in shown and SHELF in shown
    assert "expiry" not in project.prizm("docs", "show", "till/sale.py").stdout
    assert "outside the project" in project.prizm("docs", "show", "..", exits=2).stderr


def test_build_takes_the_docs_and_nothing_else_from_the_agent(project):
    project.commit(CODE | {".gitignore": ".env\n"})
    (project.root / "linked").symlink_to(project.root / "shelf")
    project.write({"app.txt": "stashed\n"})
    project.git("stash", "--quiet")
    project.write({"shelf/stock.py": "a = 'unsaved'\n", "shelf/new.py": "", ".env": "A=1\n"})
    refs, status = project.git("for-each-ref"), project.git("status", "--porcelain")
    sees = "grep -q unsaved shelf/stock.py && test -f shelf/new.py && test ! -e .env"
    meddles = (
        "rm -r shelf && git add -A && git commit -qm Mine && git branch more && git stash clear"
    )
    files = FIRST_DOCS | {"app.txt": "edited\n", "linked/x.py": "", ".prizmkit/plans/x.json": ""}
    project.agent.script(docs=runs(f"{sees} && {meddles}", write=files))

    shown = project.prizm("docs", "build").stdout

    assert f"created {SHELF}" in shown
    assert "shelf, till" in project.agent.prompt_of("docs")
    assert {name: project.read(name) for name in FIRST_DOCS} == FIRST_DOCS
    assert not (project.root / ".prizmkit/plans/x.json").exists()
    assert project.git("status", "--porcelain", "--", ":!.prizmkit") == status
    assert project.git("for-each-ref") == refs
    assert not os.path.exists(project.agent.requests()[0]["cwd"])


def test_invalid_docs_go_back_to_the_same_conversation_and_never_arrive(project):
    project.commit(CODE)
    key = "ghp_" + "k3Jd8Qw1Zx7Lm2Vb9Rt4Yh6Np0Sc5Fg8Ae1U"
    leaks = FIRST_DOCS | {SHELF: DOCS[SHELF] + f"- [LOW] the token is {key}\n"}
    project.agent.script(docs=[writes(ROOT, "# Notes\n"), always({"write": leaks})])

    done = project.prizm("docs", "build", exits=1)

    first, second, third = project.agent.requests()
    assert "needs a PROJECT: line" in second["prompt"] and "looks like a secret" in third["prompt"]
    assert second["session"] and len(second["prompt"]) < len(first["prompt"])
    assert "nothing was written" in done.stderr
    assert not (project.root / ".prizmkit").exists()


def test_update_pays_only_for_what_is_stale_and_only_once(project):
    project.commit(CODE | DOCS)
    assert "Nothing to write" in project.prizm("docs", "update").stdout
    project.commit({"shelf/stock.py": "a = 2\n"})
    assert "shelf/stock.py" in project.prizm("docs", "update", "--here").stdout

    project.prizm("docs", "update")
    project.prizm("docs", "update")

    (request,) = project.agent.requests()
    assert f"{SHELF}: shelf/stock.py" in request["prompt"]
    project.write({"shelf/stock.py": "a = 3\n"})
    assert check(project)["stale"] == {SHELF: ["shelf/stock.py"]}


def test_update_must_correct_errors_and_keeps_the_users_edits(project):
    project.commit(CODE | DOCS)
    broken = "Some prose.\n" + DOCS[SHELF]
    project.write({SHELF: broken})
    user_edits = f"echo '- [LOW] mine' >> {project.root / SHELF}"
    project.agent.script(docs=[{}, writes(SHELF, DOCS[SHELF], shell=user_edits)])

    project.prizm("docs", "update")

    assert project.read(SHELF) == DOCS[SHELF] + "- [LOW] mine\n"
    assert project.read(f".git/prizm/docs-replaced/{SHELF}").startswith(broken)


def test_an_interrupted_build_leaves_nothing(project):
    project.commit(CODE)
    project.agent.script(docs={"write": FIRST_DOCS, "sleep": 300})
    process = project.start("docs", "build")
    (request,) = wait_until(project.agent.requests)
    assert "already running" in project.prizm("docs", "build", exits=2).stderr

    process.terminate()

    assert process.wait(60) == 1
    assert project.git("status", "--porcelain") == ""
    assert not os.path.exists(request["cwd"])
    wait_until(lambda: not project.living_processes())


def test_a_trap_in_built_docs_reaches_the_next_task_and_its_reviewer(project):
    project.commit(CODE)
    project.agent.script(docs={"write": FIRST_DOCS}, implement=writes("shelf/stock.py", "a = 2\n"))
    project.prizm("docs", "build")

    project.run(requirement="Count again in shelf/stock.py")

    for step in ("implement", "independent_review"):
        assert "expiry is local time" in project.agent.prompt_of(step)
