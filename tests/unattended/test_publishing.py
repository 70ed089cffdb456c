import os
import tempfile
from pathlib import Path

import pytest

from support import forge as forges
from support.isolation import TOOLS
from support.project import answers, wait_until


@pytest.fixture
def remote(project):
    """A bare repository as `origin`. Returns a function that runs git in it."""
    bare = project.tmp / "remote.git"
    project.git("init", "--quiet", "--bare", str(bare))
    project.git("remote", "add", "origin", str(bare))
    project.git("push", "--quiet", "origin", "main")
    return lambda *args: project.git(*args, cwd=bare)


@pytest.fixture
def forge(project, remote):
    assert (TOOLS / "gh/bin/gh").exists(), "run scripts/install-programs"
    project.git("remote", "set-url", "--push", "origin", str(project.tmp / "remote.git"))
    project.git("config", "remote.origin.url", f"{forges.URL}.git")
    # Only the pushes, which go to a path, may use git's transports.
    project.git("config", "protocol.https.allow", "never")
    project.configure(publish={"push": True, "pull_request": True})
    (project.tmp / "bin").mkdir()
    (project.tmp / "bin/gh").symlink_to(TOOLS / "gh/bin/gh")
    project.env["PATH"] = f"{project.tmp / 'bin'}{os.pathsep}{project.env['PATH']}"
    # A socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory() as folder, forges.Forge(Path(folder, "api")) as server:
        project.env |= server.environment(project.tmp / "gh")
        yield server
        server.shutdown()


def test_nothing_is_pushed_unless_the_configuration_says_so(project, remote):
    before = remote("for-each-ref")
    project.list_features({})

    project.prizm("feature", "run", "--quick", "--onto", "night", env={"AUTO_PUSH": "1"})

    assert "Publishing is off" in project.prizm("publish", exits=2).stderr
    assert remote("for-each-ref") == before


def test_only_the_base_is_pushed_even_if_a_task_stopped(project, remote):
    project.configure(publish={"push": True})
    project.git("config", "push.followTags", "true")
    project.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/elsewhere/*")
    project.git("tag", "--annotate", "--message=private", "v1")
    project.list_features({}, {})
    project.agent.script({"F-002:implement": answers(question="Which port?")})

    done = project.prizm("feature", "run", "--quick", exits=1)

    assert project.landed() == ["F-001"]
    listing = remote("for-each-ref", "--format=%(refname) %(objectname)")
    assert listing == f"refs/heads/main {project.git('rev-parse', 'main')}"
    assert "Pushed `main` to origin." in done.stderr
    assert done.stdout.splitlines()[-1].startswith("processed=2 ")


def test_a_rejected_push_is_never_forced_and_can_be_made_later(project, remote):
    project.configure(publish={"push": True})
    project.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    theirs = remote("commit-tree", "main^{tree}", "-p", "main", "-m", "A colleague's")
    remote("update-ref", "refs/heads/main", theirs)

    status = project.run("--quick", exits=1)

    assert (status["status"], status["commit"]) == ("completed", project.git("rev-parse", "main"))
    assert remote("rev-parse", "main") == theirs
    assert "rejected" in project.last.stderr and "`prizm publish main`" in project.last.stderr
    assert "was not pushed" in project.prizm("report", "-o", "-").stdout

    project.git("pull", "--quiet", "--no-rebase", "--no-edit", "origin", "main")
    project.prizm("publish")

    assert remote("rev-parse", "main") == project.git("rev-parse", "main")
    assert "was not pushed" not in project.prizm("report", "-o", "-").stdout


def test_a_run_that_lands_nothing_does_not_push_the_users_commits(project, remote):
    before = remote("for-each-ref")
    project.configure(publish={"push": True})
    project.agent.script(implement=answers(question="Which port?"))

    project.run("--quick", exits=1)

    assert remote("for-each-ref") == before


def test_a_push_that_hangs_is_given_up_and_shows_no_credential(project, remote):
    project.configure(publish={"push": True, "timeout": 3})
    project.hook("pre-push", "echo at https://me:pw@forge.invalid/app >&2; sleep 300")

    status = project.run("--quick", exits=1)

    assert status["status"] == "completed"
    assert "had not finished" in project.last.stderr
    assert "at https://forge.invalid/app" in project.last.stderr
    wait_until(lambda: not project.living_processes())


def test_an_interrupted_run_pushes_nothing_and_the_next_run_does(project, remote):
    project.configure(publish={"push": True})
    before = remote("for-each-ref")
    project.list_features({}, {"dependencies": ["F-001"]})
    project.agent.script({"F-002:implement": [{"sleep": 300}, answers(question="Which port?")]})
    process = project.start("feature", "run", "--quick")
    wait_until(lambda: project.agent.requests("implement", "F-002"))

    process.terminate()

    assert "An interrupted run pushes nothing" in process.communicate()[1]
    assert remote("for-each-ref") == before
    project.prizm("feature", "run", "--quick", exits=1)
    assert remote("rev-parse", "main") == project.status("F-001")["commit"]


def test_a_missing_remote_is_named_before_the_work_and_loses_none(project):
    project.configure(publish={"push": True, "remote": "backup"})

    status = project.run("--quick", exits=1)

    said = project.last.stderr
    assert said.index("no remote named `backup`") < said.index("implement")
    assert status["status"] == "completed"


def test_an_onto_branch_gets_one_pull_request_with_each_runs_account(project, remote, forge):
    project.git("remote", "add", "upstream", f"https://{forges.HOST}/others/app.git")
    project.list_features({"title": "--draft Add search"}, {})
    project.agent.script({"F-002:implement": answers(question="Which port?")})

    done = project.prizm("feature", "run", "--quick", "--onto", "night", exits=1)

    (opened,) = forge.pull_requests
    assert (opened["headRefName"], opened["baseRefName"]) == ("night", "main")
    assert opened["title"] == "--draft Add search"
    assert opened["body"] == project.prizm("report", "--markdown").stdout
    assert "1 landed, 1 needs you" in opened["body"]
    assert f"{forges.URL}/pull/1" in done.stderr

    project.prizm("answer", "F-002", "8080")
    project.prizm("resume", "F-002", "--yes")

    (comment,) = forge.comments
    assert len(forge.pull_requests) == 1 and forge.repositories == {"team/app"}
    assert comment["subjectId"] == opened["id"] and "F-002" in comment["body"]
    assert remote("rev-parse", "night") == project.git("rev-parse", "night")


def test_a_pull_request_that_failed_later_covers_every_run_since(project, remote, forge):
    project.git("switch", "--quiet", "--detach")
    forge.is_down = True
    project.run("--quick", "--onto", "night", requirement="First", exits=1)
    assert "Pushed `night`" in project.last.stderr and "503" in project.last.stderr
    forge.is_down = False

    project.run("--quick", "--onto", "night", requirement="Second")

    (opened,) = forge.pull_requests
    assert (opened["title"], opened["baseRefName"]) == ("First, and 1 more", "trunk")
    assert "## 2 landed" in opened["body"]


def test_a_run_on_the_current_branch_opens_no_pull_request(project, remote, forge):
    status = project.run("--quick")

    assert remote("rev-parse", "main") == status["commit"]
    assert not forge.repositories


def test_a_pull_request_without_a_push_is_refused(project):
    project.configure(publish={"pull_request": True})
    assert "needs push = true" in project.prizm("run", "Anything", exits=2).stderr
