import pytest

from prizm.repo.push_block import TRANSPORT, without_push
from support.project import runs


@pytest.fixture
def origin(project):
    folder = project.tmp / "it's remote.git"
    project.git("clone", "--quiet", "--bare", ".", str(folder))
    return folder


def push(project, repo, *arguments):
    argv = ["git", "push", *arguments, "HEAD:refs/heads/pushed"]
    return project.call(argv, env=without_push(repo, project.env))


def test_no_spelling_of_a_remote_takes_a_push_and_other_repositories_do(project, repo, origin):
    project.git("remote", "add", "origin", f"../{origin.name}")
    project.git("init", "--quiet", "--bare", str(project.tmp / "own.git"))

    for target in (["origin"], ["--no-verify", "origin"], [str(origin)], [f"file://{origin}"]):
        assert TRANSPORT in push(project, repo, *target).stderr

    assert "pushed" not in project.git("branch", cwd=origin)
    assert push(project, repo, str(project.tmp / "own.git")).returncode == 0
    fetch = project.call(["git", "fetch", "origin"], env=without_push(repo, project.env))
    assert fetch.returncode == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"remote.origin.url": "/nowhere", "remote.origin.pushurl": "{origin}"},
        {"remote.origin.url": "short:it's remote.git", "url.{tmp}/.insteadOf": "short:"},
        {"remote.origin.url": "/nowhere/it's remote.git", "url.{tmp}/.pushInsteadOf": "/nowhere/"},
    ],
)
def test_the_users_own_rewriting_opens_no_way_round(project, repo, origin, settings):
    for setting in settings.items():
        project.git("config", *(it.format(origin=origin, tmp=project.tmp) for it in setting))

    for target in ("origin", str(origin)):
        assert TRANSPORT in push(project, repo, target).stderr
    project.git("push", "--quiet", "origin", "HEAD:refs/heads/by-the-user")


def test_a_hosted_remote_is_known_in_its_other_spellings(project, repo):
    # Nothing is contacted: git only says where each of these would push to.
    project.git("remote", "add", "origin", "git@host.invalid:acme/app.git")
    env = without_push(repo, project.env)
    blocked = {
        "https://host.invalid/acme/app": True,
        "ssh://git@host.invalid/acme/app.git": True,
        "https://host.invalid/acme/other.git": False,
    }
    for number, (url, expected) in enumerate(blocked.items()):
        project.git("remote", "add", f"r{number}", url)
        shown = project.call(["git", "remote", "get-url", "--push", f"r{number}"], env=env)
        assert shown.stdout.startswith(TRANSPORT) == expected


@pytest.mark.parametrize("mode", ["worktree", "branch"])
def test_an_agent_cannot_merge_its_own_work_into_the_base(project, mode):
    project.configure(workspace={"mode": mode}, checks={"test": "test ! -e red.txt"})
    project.git("switch", "--quiet", "-c", "elsewhere")
    before = project.git("rev-parse", "main")
    merge = (
        "echo red > red.txt && git add red.txt && git commit -qm mine && git checkout -q main && "
        "! git merge --no-verify -q - && git checkout -q - && "
        "git init -q $TMPDIR/own && git -C $TMPDIR/own commit -q --allow-empty -m fine"
    )
    project.agent.script(implement=runs(merge))

    task = project.run("--quick", "--onto", "main", exits=1)

    assert task["result"] == "TEST_FAIL"
    assert project.git("rev-parse", "main") == before
