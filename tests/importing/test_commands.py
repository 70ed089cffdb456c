import json

from support.project import FEATURE_LIST, runs, wait_until

CHECKLIST = "- [ ] Add a cart\n- [x] Show prices\n- [ ] Add search\n"


def features(project, path=FEATURE_LIST, array="features"):
    return json.loads(project.read(path))[array]


def test_an_imported_backlog_runs_and_a_task_added_meanwhile_runs_too(project):
    project.commit({"PRD.md": CHECKLIST})
    added = project.tmp / "added"
    waits = runs(f"touch cart; until [ -e '{added}' ]; do sleep 0.05; done")
    project.agent.script({"F-001:implement": waits})
    shown = project.prizm("import", "PRD.md").stdout
    assert "Markdown checklist, PRD.md: 3 tasks (1 done, 2 to do)." in shown

    run = project.start("feature", "run", "--quick")
    wait_until(lambda: project.agent.requests("implement") or run.poll() is not None)
    assert run.poll() is None, run.communicate()
    assert "F-004" in project.prizm("add", "Add coupons", "--after", "f-003").stdout
    added.touch()

    assert "processed=3 completed=True" in "".join(run.communicate(timeout=120))
    assert project.landed() == ["F-001", "F-003", "F-004"]
    assert "Nothing to add." in project.prizm("import", "-", stdin=CHECKLIST).stdout
    assert project.listed_statuses() == ["completed"] * 4


def test_a_dry_run_shows_every_task_and_note_and_writes_nothing(project):
    text = CHECKLIST + "- No box\n" * 12

    shown = project.prizm("import", "-", "--dry-run", stdin=text).stdout

    assert "F-003  pending    Add search  (after F-001)" in shown
    assert "standard input:15" in shown
    assert not (project.root / ".prizmkit").exists()


def test_a_file_from_elsewhere_leaves_no_path_of_this_machine_in_the_list(project):
    (project.tmp / "todo.md").write_text(CHECKLIST)

    project.prizm("import", str(project.tmp / "todo.md"), "--list", "night.json")

    assert project.tmp.name not in project.read("night.json")
    assert features(project, "night.json")[0]["user_context"] == ["Imported from todo.md."]


def test_add_takes_a_kind_a_priority_and_standard_input(project):
    text = "\ufeff# Fix the crash\r\n\r\nOn an empty cart.\r\n"

    project.prizm("add", "-", "--kind", "bugfix", "--priority", "Critical", stdin=text)

    (bug,) = features(project, ".prizmkit/plans/bug-fix-list.json", "bugs")
    assert (bug["id"], bug["title"], bug["severity"]) == ("B-001", "Fix the crash", "critical")
    assert bug["description"] == "# Fix the crash\n\nOn an empty cart."


def test_bad_input_and_agents_are_refused_and_the_list_stays(project):
    project.list_features({})
    before = project.read(FEATURE_LIST)
    turn = {"PRIZM_TURN": str(project.root / ".git" / "prizm")}

    assert "no task F-009" in project.prizm("add", "A", "--after", "F-009", exits=2).stderr
    assert "empty" in project.prizm("add", " ", exits=2).stderr
    assert "Cannot read nowhere" in project.prizm("import", "nowhere", exits=2).stderr
    assert "for a person" in project.prizm("add", "A", env=turn, exits=2).stderr
    assert "for a person" in project.prizm("import", "-", env=turn, exits=2).stderr
    assert project.read(FEATURE_LIST) == before
