import pytest

from prizm.repo.base_guard import base_guard
from prizm.repo.push_block import with_numbered_block, with_settings
from prizm.repo.worktree import Worktree


@pytest.fixture
def in_a_turn(project, repo):
    """Runs a shell line in a worktree whose branch is one commit ahead of the base."""
    folder = project.tmp / "task's [own]"
    project.git("worktree", "add", "--quiet", "-b", "task", str(folder))
    (folder / "red.txt").write_text("red\n")
    project.git("add", "red.txt", cwd=folder)
    project.git("commit", "--quiet", "--message=mine", cwd=folder)
    guard = base_guard(Worktree(repo, folder), "main")
    env = with_numbered_block(with_settings(project.env, guard)) | {"USERS": str(project.root)}
    return lambda line: project.call(["sh", "-c", line], cwd=folder, env=env)


def test_the_base_cannot_be_moved_from_another_branch(project, in_a_turn):
    # Otherwise git itself would refuse most of these.
    project.git("switch", "--quiet", "--detach")
    before = project.git("rev-parse", "main")

    for line in (
        "git branch -f main",
        "git branch -D main",
        "git update-ref refs/heads/main HEAD",
        "git fetch . task:main",
        "git push --no-verify . HEAD:main",
        'git push "$USERS" HEAD:main',
        "git checkout -B main",
        "git branch -M task main",
    ):
        assert "prizm" in in_a_turn(line).stderr.lower(), line
        assert project.git("rev-parse", "main") == before, line


@pytest.mark.parametrize("command", ["merge task", "merge --no-ff task", "pull . task"])
def test_a_merge_in_the_users_checkout_leaves_it_as_it_was(project, in_a_turn, command):
    before = project.git("status", "--porcelain=2", "--branch")

    assert "Only Prizm lands" in in_a_turn(f'git -C "$USERS" {command}').stderr

    assert project.git("status", "--porcelain=2", "--branch") == before


def test_other_git_work_goes_on_with_the_projects_hooks(project, in_a_turn):
    hook = project.root / ".git/hooks/commit-msg"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\necho Hooked >> "$1"\n')
    hook.chmod(0o755)

    done = in_a_turn(
        "echo more >> red.txt && git stash -q && git stash pop -q && git commit -qam more && "
        "git rebase -q main && git gc -q && git log -1 --format=%B && git init -q -b main own && "
        "cd own && git commit -q --allow-empty -m fine && git init -q --bare ../far && "
        "git push -q ../far main"
    )

    assert (done.returncode, done.stdout.split()) == (0, ["more", "Hooked"]), done.stderr
