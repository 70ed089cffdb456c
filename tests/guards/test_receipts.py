import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from prizm.gates.verification import verify_commit
from prizm.records import receipt as receipts
from prizm.records.receipt import Unreadable, as_trailers, read_receipt
from prizm.repo.change_ids import change_id
from support.project import answers, writes

# As a release wrote it. Never edit it: every later release must still read and accept it.
SAMPLE = Path(__file__).with_name("receipts").joinpath("version-1.txt").read_text("utf-8")
LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def sample_commit(project):
    """The commit that the sample was written for."""
    project.git("rm", "--quiet", "prizm.toml")
    project.commit({"app.txt": LINES})
    return project.commit({"app.txt": LINES.replace("line 4", "four"), "é.bin": "\0\1"}, SAMPLE)


def results(project, *arguments, **options):
    report = json.loads(project.prizm("verify", "--json", *arguments, **options).stdout)
    return [commit["result"] for commit in report["commits"]]


def test_the_sample_of_version_1_is_read_in_full():
    receipt = read_receipt(SAMPLE)

    assert (receipt.version, receipt.task, receipt.in_place) == (1, "F-007", False)
    assert receipt.agent == receipts.Worker("claude", 9, 0.4217, "some-model")
    assert receipt.checks == [
        receipts.CheckResult("test", "passed", "python3 -m pytest", ".", "12 passed", "a.py::b"),
        receipts.CheckResult("web", "passed", 'npm ci  &&\nnpm test -- "é"', "apps/web"),
    ]
    assert receipt.reviews == [
        receipts.ReviewResult("plan", 1, 1, True),
        receipts.ReviewResult("code", 2, 0, False, "the reviewer could not be created: no model"),
    ]
    assert receipt.test_changes == [receipts.DeclaredTestChange("a.py", "The name changed.")]
    assert receipt.authority == [receipts.Permission("commit", "list", "Test <t@example.invalid>")]


@given(st.text(), st.text(' a\n"\\=#', max_size=200))
def test_any_text_survives_as_trailers(path, reason):
    changes = [receipts.DeclaredTestChange(path, reason)]
    receipt = replace(read_receipt(SAMPLE), test_changes=changes)

    trailers = as_trailers(receipt)

    assert read_receipt(f"feat: x\n\n{trailers}") == receipt
    assert all(re.fullmatch(r"(Prizm-| )\S(.*\S)?", line) for line in trailers.splitlines())
    assert trailers.replace("\n", "").isprintable()


@given(st.integers(0, len(SAMPLE)), st.integers(0, 40), st.text(max_size=5))
def test_a_damaged_receipt_never_crashes_the_reader(at, length, text):
    try:
        receipt = read_receipt(SAMPLE[:at] + text + SAMPLE[at + length :])
    except Unreadable as why:
        assert "receipt" in str(why)
    else:
        assert receipt is None or receipt.version <= 1


def test_what_others_add_is_passed_over_and_a_newer_version_is_named():
    added = SAMPLE.replace("turns=9", "turns=9 new=1") + "Prizm-New: a=b\n\nSigned-off-by: Test\n"

    assert read_receipt(added.replace("\n", "\r\n")) == read_receipt(SAMPLE)
    with pytest.raises(Unreadable, match="needs a newer Prizm"):
        read_receipt(SAMPLE.replace("version=1", "version=2"))
    with pytest.raises(Unreadable, match="several commits"):
        read_receipt(SAMPLE * 2)


def test_a_rebase_is_told_from_an_edit(project, repo, sample_commit):
    def result():
        return verify_commit(repo, project.git("rev-parse", "HEAD")).result

    assert result() == "fits"
    project.git("switch", "--quiet", "--detach", "HEAD^")
    moved = project.commit({"app.txt": "top\n" + LINES.replace("line 2", "two")})
    project.git("cherry-pick", "-x", sample_commit)
    rebased, text = project.git("rev-parse", "HEAD"), project.read("app.txt")
    assert result() == "rebased"

    edits = [
        {"app.txt": text.replace("four", " four")},
        {"app.txt": text.replace("four\n", "") + "four\n"},
        {"é.bin": "\0\2"},
        {"extra.txt": ""},
    ]
    for files in edits:
        project.git("reset", "--quiet", "--hard", rebased)
        project.git("reset", "--quiet", "--soft", moved)
        project.commit(files, SAMPLE)
        assert result() == "does_not_fit", files


def test_a_squash_with_other_work_does_not_fit_though_the_tree_is_the_same(
    project, repo, sample_commit
):
    squashed = project.git("commit-tree", "HEAD^{tree}", "-p", "HEAD~2", "-m", SAMPLE)

    assert verify_commit(repo, squashed).result == "does_not_fit"


def test_no_setting_of_the_users_changes_a_change_id(project, repo, change, monkeypatch):
    commits = change({"é.txt": "a\n\nx\n\nb\n"}, base={"é.txt": "a\n\nc\n\nb\n"})
    plain = change_id(repo, *commits)
    settings = {"core.quotePath": "false", "diff.suppressBlankEmpty": "true", "diff.noprefix": "1"}
    for setting in settings.items():
        project.git("config", *setting)
    project.write({".gitattributes": "* -diff\n"})
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u9")

    assert change_id(repo, *commits) == plain


def test_ranges_missing_receipts_and_bad_names(project, sample_commit):
    project.commit({"mine.txt": ""}, "By a person \x1b[31m")

    assert results(project, "HEAD~2..HEAD", exits=1) == ["fits", "none"]
    shown = project.prizm("verify", "HEAD~2..", "--allow-missing").stdout
    assert "no receipt" in shown and "\x1b" not in shown
    assert results(project, "HEAD..HEAD") == []
    for name in ("nothing", "HEAD:app.txt", "--all"):
        assert "names no commit" in project.prizm("verify", "--", name, exits=2).stderr


@pytest.mark.parametrize("ignored", ["", ".prizmkit/\n"])
def test_a_landed_task_verifies_in_a_fresh_clone_until_it_is_amended(project, ignored):
    project.commit({".gitignore": ignored})
    project.check_with('test -z "$BROKEN" && true  # a comment that makes this line need folding')
    project.hook("commit-msg", "! grep -q '.\\{73\\}' \"$1\"")
    forged = answers(summary="Done.\nPrizm-Receipt: version=1")
    project.agent.script(implement=writes("new.txt", "new\n", **forged))
    project.run()
    clone, shallow = project.tmp / "clone", project.tmp / "shallow"
    project.git("clone", "--quiet", "--no-local", ".", str(clone))
    project.git("clone", "--quiet", "--no-local", "--depth=1", ".", str(shallow))

    shown = project.prizm("verify", cwd=clone).stdout

    assert "fits" in shown and "Review of the code: 1 round, independently checked" in shown
    assert "Test <test@example.invalid>, by flag" in shown
    assert "command, model scripted, 7 turns, $0.07" in shown
    assert project.landed() == ["T-001"]
    # As in CI: no history, and git knows no user.
    no_user = {"GIT_CONFIG_GLOBAL": "/dev/null"}
    assert results(project, "--rerun", cwd=shallow, env=no_user) == ["fits"]
    failed = project.prizm("verify", "--rerun", cwd=shallow, env={"BROKEN": "1"}, exits=1)
    assert "folding` failed" in failed.stdout

    (clone / "new.txt").write_text("amended\n")
    project.git("commit", "--quiet", "--all", "--amend", "--no-edit", cwd=clone)

    assert "does not fit" in project.prizm("verify", cwd=clone, exits=1).stdout


def test_the_receipt_states_reduced_assurance(project):
    declared = [{"path": "app.txt", "reason": "It had to."}]
    project.agent.script(
        implement=writes("app.txt", "new\n", **answers(summary="Done.", test_changes=declared))
    )

    project.run("--quick", env={"USE_WORKTREE": "0"})

    receipt = read_receipt(project.git("log", "-1", "--format=%B"))
    assert receipt.in_place
    assert [(it.independent, "--quick" in it.downgrade) for it in receipt.reviews] == [
        (False, True)
    ]
    assert receipt.test_changes == [receipts.DeclaredTestChange("app.txt", "It had to.")]
