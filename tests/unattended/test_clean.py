from pathlib import Path

import pytest

from support.project import answers, wait_until, writes


def worktrees(project):
    lines = project.git("worktree", "list", "--porcelain").splitlines()
    return sorted(Path(line[9:]).name for line in lines if line.startswith("worktree "))


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def test_checking_worktrees_go_and_everything_unlanded_or_the_users_stays(project):
    project.list_features({}, {}, {})
    asks = writes("half.txt", "half\n", **answers(question="Which port?"))
    project.agent.script({"F-002:implement": asks, "F-003:implement": asks})
    project.prizm("feature", "run", "--quick", exits=1)
    landed, blocked, reset = project.statuses()
    project.prizm("reset", "F-003")
    project.git("branch", landed["branch"], "main")
    project.git("worktree", "add", "--quiet", "--detach", str(project.tmp / "mine"))
    workspace = Path(blocked["workspace"])
    (unknown := workspace.with_name("F-009-damaged")).mkdir()
    before = worktrees(project), branches(project)
    assert "check-0" in before[0]

    assert "Would remove the checking" in project.prizm("clean", "--dry-run").stdout
    assert (worktrees(project), branches(project)) == before
    said = project.prizm("clean").stdout

    assert worktrees(project) == [workspace.name, "mine", "repo"]
    assert branches(project) == before[1] and unknown.exists()
    assert not workspace.with_name("check-0").exists()
    assert f"Kept the work of F-002 on {blocked['branch']}: it has not landed." in said
    assert f"Kept the branch {reset['branch']}: it has work of F-003 that is not on main." in said

    project.git("merge", "--quiet", "--no-edit", reset["branch"])
    assert f"Removed the branch {reset['branch']}." in project.prizm("clean").stdout
    assert set(before[1]) - set(branches(project)) == {reset["branch"]}
    project.prizm("answer", "F-002", "8080")
    project.agent.script()
    project.prizm("resume", "F-002", "--yes")


def test_a_checking_worktree_in_use_stays(project):
    started, go = project.tmp / "started", project.tmp / "go"
    project.check_with(f"touch {started}; until [ -e {go} ]; do sleep 0.05; done; test -e app.txt")
    process = project.start("run", "Do it", "--quick", "--yes")
    wait_until(started.exists)

    assert "check-0: it is in use" in project.prizm("clean").stdout

    go.touch()
    assert process.wait() == 0


@pytest.fixture
def untidy(project):
    """A task that has landed, and whose run could not remove the worktree."""
    project.prizm("run", "Do it", "--quick", exits=1)
    status = project.status()
    # Tidying up starts by writing this marker, which now fails as on a full disk.
    scratch = project.root / ".git/prizm/tasks/T-001/workspace"
    (scratch / "removing").symlink_to(scratch / "missing/removing")
    project.prizm("resume", "T-001", "--yes")
    (scratch / "removing").unlink()
    assert project.landed() == ["T-001"] and Path(status["workspace"]).exists()
    return status


def test_what_a_landed_task_left_goes(project, untidy):
    assert "Removed the worktree of T-001." in project.prizm("clean").stdout

    assert (worktrees(project), branches(project)) == (["repo"], ["main"])
    assert project.prizm("clean").stdout == "Nothing to remove.\n"


def test_edits_made_after_the_landing_stay_on_the_branch(project, untidy):
    Path(untidy["workspace"], "late.txt").write_text("late\n")

    project.prizm("clean")
    project.prizm("clean")

    assert project.git("show", f"{untidy['branch']}:late.txt") == "late"


def test_a_landing_that_was_undone_is_unlanded_work(project, untidy):
    project.git("reset", "--quiet", "--hard", "HEAD^")

    assert "no longer on main" in project.prizm("clean").stdout

    assert Path(untidy["workspace"], "T-001.txt").exists() and untidy["branch"] in branches(project)
