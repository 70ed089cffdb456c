"""The commit: the user's hooks, signing, uncommitted work and own commits."""

import pytest

from support.project import runs, writes

SHOUT = "tr a-z A-Z < T-001.txt > up && mv up T-001.txt"


def user_runs(project, line):
    """A turn during which the user runs this in their checkout, free of the turn's git settings."""
    return runs(f"unset GIT_CONFIG_PARAMETERS; cd '{project.root}' && {line}")


def user_commits(project, path, text):
    return user_runs(project, f"printf '{text}' > {path} && git add {path} && git commit -qm Me")


@pytest.mark.parametrize(
    "hook",
    [f"{SHOUT}; git add T-001.txt", f"grep -q DONE T-001.txt || {{ {SHOUT}; exit 1; }}"],
    ids=["stages its edit", "refuses after editing"],
)
def test_a_hook_that_reformats_is_followed_by_new_checks(project, hook):
    project.check_with(f"cat T-001.txt >> {project.tmp}/seen; true")
    project.hook("pre-commit", hook)

    project.run("--quick")

    assert project.read("T-001.txt") == "DONE\n"
    assert (project.tmp / "seen").read_text() == "done\nDONE\n"
    assert project.agent.steps() == ["implement", "code_review"]


def test_a_reformat_that_breaks_the_tests_does_not_land(project):
    project.check_with("! grep DONE T-001.txt")
    project.hook("pre-commit", f"{SHOUT}; git add T-001.txt")

    assert project.run("--quick", exits=1)["result"] == "TEST_FAIL"


def test_a_hook_that_never_settles_is_named(project):
    project.hook("pre-commit", "echo again >> app.txt; git add app.txt")

    assert "rewrites app.txt every time" in project.run("--quick", exits=1)["reason"]


def test_hooks_in_an_ignored_folder_run_once_and_see_a_branch(project):
    project.commit({".gitignore": ".husky/\n"})
    project.git("config", "core.hooksPath", ".husky/_")
    script = (
        f'#!/bin/sh -e\ngit symbolic-ref HEAD >> {project.tmp}/ran\necho "Hooked: yes" >> "$1"\n'
    )
    project.write({".husky/_/commit-msg": script})

    project.run("--quick")

    assert "Hooked: yes" in project.git("log", "-1")
    assert (project.tmp / "ran").read_text().count("refs/heads/dev/T-001") == 1


def test_a_signing_failure_loses_nothing_and_the_commit_is_then_signed(project):
    key = project.tmp / "key"
    for name, value in {"commit.gpgSign": "true", "gpg.format": "ssh"}.items():
        project.git("config", name, value)
    project.git("config", "user.signingKey", str(key))

    status = project.run("--quick", exits=1)

    assert status["result"] == "COMMIT_BLOCKED"
    assert "T-001.txt" in project.files(status["branch"])
    project.call(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key)])
    project.prizm("resume", "T-001")
    assert "BEGIN SSH SIGNATURE" in project.git("cat-file", "commit", "HEAD")


def test_the_users_edits_index_and_stash_are_untouched(project):
    project.git("config", "merge.autoStash", "true")
    project.write({"app.txt": "stashed\n"})
    project.git("stash")
    project.write({"staged.txt": "staged\n", "untracked.txt": "mine\n", "app.txt": "edited\n"})
    project.git("add", "staged.txt")
    before = project.git("status", "--porcelain"), project.git("stash", "list", "--format=%H")

    project.run("--quick")

    assert (
        project.git("status", "--porcelain"),
        project.git("stash", "list", "--format=%H"),
    ) == before
    assert project.files() == ["T-001.txt", "app.txt", "prizm.toml"]
    assert "staged.txt" in project.last.stderr
    assert project.git("for-each-ref", "refs/prizm") == ""


@pytest.mark.parametrize("path", ["app.txt", "untracked.txt", "ignored.txt"])
def test_work_of_the_users_that_is_in_the_way_stays(project, path):
    project.git("config", "merge.autoStash", "true")
    project.commit({".gitignore": "ignored.txt\n"})
    project.write({path: "mine\n"})
    project.agent.script(implement={"write": {path: "the agent's\n", ".gitignore": ""}})

    status = project.run("--quick", exits=1)

    assert project.read(path) == "mine\n"
    assert (status["result"], project.landed()) == ("COMMIT_BLOCKED", [])
    assert path in status["reason"]
    assert "prizm resume T-001" in status["next"]
    project.call(["sh", "-c", f"rm {path}; git checkout -q ."])
    project.prizm("resume", "T-001")
    assert project.read(path) == "the agent's\n"


def test_a_stash_that_the_agent_drops_can_be_had_back(project):
    project.write({"app.txt": "stashed\n"})
    project.git("stash")
    project.agent.script(implement=writes("a.txt", "a\n", shell="git stash clear"))

    project.run("--quick")
    project.git("gc", "--quiet", "--prune=now")

    command = project.last.stderr.partition("get it back with `git ")[2].partition("`")[0]
    project.git(*command.split())
    assert project.git("show", "stash:app.txt") == "stashed"


@pytest.mark.parametrize("step", ["code_review", "retrospective"])
def test_when_the_user_commits_meanwhile_the_landed_tree_is_the_checked_one(project, step):
    project.check_with(f"echo * >> {project.tmp}/seen")
    project.agent.script(**{step: user_commits(project, "mine.txt", "mine")})

    project.run()

    assert (project.tmp / "seen").read_text().splitlines()[-1].split() == project.files()
    assert "mine.txt" in project.files()
    assert len(project.agent.steps()) == 7


def test_a_commit_that_the_user_drops_meanwhile_does_not_come_back(project):
    project.commit({"regret.txt": "oops\n"})
    project.agent.script(code_review=user_runs(project, "git reset -q --hard HEAD^"))

    project.run("--quick")

    assert project.files() == ["T-001.txt", "app.txt", "prizm.toml"]


def test_a_conflict_is_repaired_and_reviewed_again(project):
    project.agent.script(
        implement=writes("app.txt", "one\nagent\nthree\n"),
        code_review=user_commits(project, "app.txt", "one\\nuser\\nthree\\n"),
        repair=[runs("grep -q '^<<<<<<<' app.txt"), writes("app.txt", "one\nboth\nthree\n")],
    )

    project.run("--quick")

    first, second = (request["input"] for request in project.agent.requests("repair"))
    assert (first["cause"], first["paths"], second["cause"]) == ("conflict", ["app.txt"], "gate")
    assert project.agent.steps()[-1] == "code_review"
    assert project.read("app.txt") == "one\nboth\nthree\n"


def test_when_the_user_switches_branch_the_task_still_lands_on_its_base(project):
    project.agent.script(code_review=user_runs(project, "git switch -qc other"))

    project.run("--quick")

    assert (project.landed("main"), project.landed("other")) == (["T-001"], [])
    assert project.git("status", "--porcelain") == ""
