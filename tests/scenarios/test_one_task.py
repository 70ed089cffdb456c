"""`prizm run` when things go well, and what it leaves behind."""

import json
import os
import pty
import subprocess
from pathlib import Path

import pytest

from support.project import CLEAN_PATH, PRIZM, Project, answers, runs, writes

PROMPT_BUDGET = 14_000


def test_a_clean_task_takes_seven_turns_and_lands_one_commit(project):
    before = project.git("rev-parse", "HEAD")

    status = project.run(requirement="Add a --json flag")

    assert project.agent.steps() == CLEAN_PATH
    assert project.git("rev-parse", "HEAD^") == before
    assert project.git("log", "-1", "--format=%s") == "feat: add a --json flag"
    assert project.landed() == ["T-001"]
    assert project.read("T-001.txt") == "done\n"
    assert project.git("status", "--porcelain") == ""
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert project.task_worktrees() == []
    assert (status["status"], status["stage"], status["result"]) == (
        "completed",
        "commit",
        "COMMITTED",
    )
    assert (status["turns"], status["cost_usd"], status["workspace"]) == (7, 0.07, None)
    assert status["commit"] == project.git("rev-parse", "HEAD")
    assert project.living_processes() == []


def test_the_artifacts_are_committed_and_outlive_the_worktree(project):
    status = project.run()

    names = ["plan.md", "review-report.md", "spec.md", "test-report.md"]
    assert sorted(os.listdir(status["artifacts"])) == names
    for name in names:
        assert project.read(f".prizmkit/specs/001-do-the-thing/{name}") == project.artifact(name)
    assert "- Verdict: PASS" in project.artifact("review-report.md")
    assert "`true`: passed" in project.artifact("test-report.md")
    state = json.loads(project.read(".prizmkit/state/workflows/001-do-the-thing.json"))
    assert (state["stage"], state["status"], state["next_stage"]) == (
        "committer",
        "COMMITTED",
        None,
    )
    assert len(state["completed_stages"]) == 6
    assert "landed" in project.prizm("log", "t-001").stdout


def test_artifacts_stay_out_where_the_repository_ignores_them(project):
    project.commit({".gitignore": ".prizmkit/\n"})

    project.run()

    assert project.git("show", "--name-only", "--format=") == "T-001.txt"
    assert "Acceptance Criteria" in project.artifact("spec.md")


def test_a_clean_task_fits_the_prompt_budget_and_says_nothing_twice(project):
    project.run(requirement="Greet the user by name")

    requests = project.agent.requests()
    assert sum(len(request["prompt"].encode()) for request in requests) <= PROMPT_BUDGET
    workers = [request for request in requests if request["role"] == "worker"]
    assert ["Greet the user" in it["prompt"] for it in workers] == [True] + [False] * 4
    assert workers[0]["session"] is None
    assert len({request["session"] for request in workers[1:]}) == 1


def test_quick_takes_two_turns_and_says_that_no_reviewer_looked(project):
    status = project.run("--quick", "--kind", "Refactor")

    assert project.agent.steps() == ["implement", "code_review"]
    assert project.git("log", "-1", "--format=%s") == "refactor: do the thing"
    assert status["independently_checked"] is False
    assert "--quick" in project.last.stdout


def test_the_agents_own_commits_and_branch_switch_are_folded_into_one(project):
    project.agent.script(
        implement=runs(
            "echo a > a.txt && git add . && git commit -qm one && git switch -qc elsewhere"
            " && echo b > b.txt && git update-index --assume-unchanged app.txt && echo c > app.txt"
        )
    )
    before = project.git("rev-parse", "HEAD")

    project.run("--quick")

    assert project.git("rev-parse", "HEAD^") == before
    assert [project.read(name) for name in ("a.txt", "b.txt", "app.txt")] == ["a\n", "b\n", "c\n"]


def test_files_that_a_step_may_not_touch_are_put_back(project):
    project.agent.script(
        plan=writes("app.txt", "too early\n"),
        implement={"write": {"new.txt": "ok\n", "{artifacts}/spec.md": "Anything goes.\n"}},
        retrospective=writes("new.txt", "too late\n"),
    )

    project.run()

    assert project.agent.steps() == CLEAN_PATH
    assert (project.read("app.txt"), project.read("new.txt")) == ("one\ntwo\nthree\n", "ok\n")
    assert "It works." in project.read(".prizmkit/specs/001-do-the-thing/spec.md")
    assert project.prizm("log", "T-001").stdout.count("put back") == 3


def test_ticking_tasks_is_no_edit_of_the_plan(project):
    tick = "sed -i.bak 's/\\[ \\]/[x]/' '{artifacts}/plan.md' && rm '{artifacts}/plan.md.bak'"
    project.agent.script(implement=writes("new.txt", "ok\n", shell=tick))

    project.run()

    assert project.agent.steps() == CLEAN_PATH
    assert "- [x] Do it" in project.artifact("plan.md")


ROOT_DOC = """\
PRIZM_VERSION: 4
PROJECT: app
LANG: text
MODULE_INDEX:
- lib: all -> .prizmkit/prizm-docs/lib.prizm
"""
MODULE_DOC = """\
MODULE: lib
FILES: a.txt
RESPONSIBILITY: all
DEPENDENCIES: none
TRAPS:
- [HIGH] lines are counted from one | FIX: subtract
"""


@pytest.mark.parametrize("ignored", ["", ".prizmkit/\n"])
def test_a_trap_from_one_task_reaches_the_next_and_its_reviewer(project, ignored):
    project.commit({".gitignore": ignored, "lib/a.txt": "a\n"})
    docs = {
        ".prizmkit/prizm-docs/root.prizm": ROOT_DOC,
        ".prizmkit/prizm-docs/lib.prizm": MODULE_DOC,
    }
    project.agent.script(
        {"T-001:retrospective": {"write": docs}, "T-002:implement": writes("lib/a.txt", "b\n")}
    )

    project.run()
    project.run()

    assert project.read(".prizmkit/prizm-docs/lib.prizm") == MODULE_DOC
    assert "counted from one" in project.agent.prompt_of("code_review")
    assert "counted from one" in project.agent.prompt_of("independent_review")


def test_docs_that_stay_invalid_are_dropped_and_the_code_lands(project):
    project.agent.script(retrospective=[writes(".prizmkit/prizm-docs/root.prizm", "# Notes\n")] * 3)

    project.run()

    assert "root.prizm" in project.agent.prompt_of("retrospective")
    assert "prizm-docs" not in project.git("ls-files")


def test_odd_names_another_base_and_a_subfolder(tmp_path, env):
    project = Project(tmp_path, env, name="mon répertoire", branch="trunk")
    project.commit({"sous dossier/é.txt": "a\n"})
    project.git("branch", "dev")
    project.agent.script(implement=writes("sous dossier/naïve [1]*.txt", "b\n"))

    project.run(requirement="Gérer 日本語 $(touch x) \x1b[31m", cwd=project.root / "sous dossier")

    assert project.landed("trunk") == ["T-001"]
    assert "sous dossier/naïve [1]*.txt" in project.files()
    assert "\x1b" not in project.last.stdout + project.last.stderr + project.git("log", "-1")


def test_a_file_name_that_is_not_utf8_lands(project):
    project.agent.script(implement=runs("echo a > \"$(printf 'caf\\351.txt')\""))

    project.run()

    assert b"caf\xe9.txt" in os.listdir(os.fsencode(project.root))


def test_onto_leaves_the_current_branch_alone(project):
    before = project.git("rev-parse", "main")

    project.run("--quick", "--onto", "night")
    project.run("--quick", "--onto", "night")

    assert project.git("rev-parse", "main") == before
    assert project.landed("night") == ["T-001", "T-002"]
    assert not (project.root / "T-001.txt").exists()


def test_a_fresh_clone_does_not_reuse_an_id(project):
    project.run("--quick")
    clone = project.tmp / "clone"
    project.git("clone", "--quiet", ".", str(clone))

    assert "T-002 completed" in project.prizm("run", "More", "--yes", "--quick", cwd=clone).stdout


def test_megabytes_of_prompt_and_output_get_through(project):
    requirement = "Handle big input\n" + "word " * 600_000
    project.agent.script(implement=writes("a.txt", "a\n", **answers(summary="long " * 600_000)))

    project.prizm("run", "-", "--yes", "--quick", stdin=requirement)

    assert requirement.strip() in project.agent.prompt_of("implement")
    assert len(project.git("log", "-1")) < 5000


@pytest.mark.parametrize(("typed", "exits", "landed"), [(b"y\n", 0, ["T-001"]), (b"\n", 1, [])])
def test_at_a_terminal_the_commit_is_shown_and_asked_for(project, typed, exits, landed):
    terminal, device = pty.openpty()
    process = subprocess.Popen(
        [PRIZM, "run", "Do the thing", "--quick"],
        cwd=project.root,
        env={**project.env, "TERM": "xterm"},
        stdin=device,
        stdout=subprocess.DEVNULL,
        stderr=device,
    )
    os.close(device)
    shown = b""
    while b"[y/N]" not in shown:
        shown += os.read(terminal, 4096)
    os.write(terminal, typed)

    assert process.wait(60) == exits
    assert b"added    T-001.txt" in shown
    assert b"feat: do the thing" in shown
    assert project.landed() == landed
    os.close(terminal)


def test_the_demo_repairs_a_failing_test_and_says_that_it_is_scripted(project):
    done = project.prizm("demo", cwd=project.tmp)

    assert "scripted" in done.stdout
    assert "failed" in done.stderr
    assert "- Repairs: 1" in done.stdout
    (sample,) = Path(project.env["TMPDIR"]).glob("prizm-demo-*/wordcount")
    counted = project.call(["python", "wordcount.py", "--json"], cwd=sample, stdin="a b c")
    assert json.loads(counted.stdout) == {"words": 3}
