from support.project import answers, runs, wait_until


def test_a_skipped_task_and_its_dependents_stay_out_of_a_run(project):
    project.list_features({}, {"dependencies": ["F-001"]}, {})

    assert "what depends on it: F-002" in project.prizm("skip", "f-001").stdout
    project.prizm("feature", "run", "--quick", exits=1)

    assert [it["status"] for it in project.statuses()] == ["skipped", "skipped", "completed"]
    assert "is completed" in project.prizm("skip", "F-003", exits=2).stderr
    assert "no task" in project.prizm("skip", "F-404", exits=2).stderr


def test_a_stopped_task_keeps_its_work_and_can_be_taken_up_again(project):
    project.prizm("run", "Do the thing", "--quick", exits=1)

    project.prizm("skip", "T-001")

    status = project.status()
    assert status["status"] == "skipped"
    assert "T-001.txt" in project.files(status["branch"])
    project.prizm("approve", "T-001", exits=2)
    project.prizm("resume", "T-001", "--yes")
    assert project.agent.steps() == ["implement", "code_review"]


def test_a_live_run_keeps_a_skip_and_a_running_task_is_refused(project):
    go = project.tmp / "go"
    project.list_features({}, {})
    waits = runs(f"echo x > x; until [ -e {go} ]; do sleep 0.05; done")
    project.agent.script({"F-001:implement": answers(question="?"), "F-002:implement": waits})
    run = project.start("feature", "run", "--quick")
    wait_until(lambda: project.agent.requests("implement", "F-002"))
    wait_until(lambda: project.status("F-001")["status"] == "blocked")

    wait_until(lambda: project.call(["prizm", "skip", "F-001"]).returncode == 0)
    assert "being run" in project.prizm("skip", "F-002", exits=2).stderr
    go.touch()

    assert run.wait(120) == 0
    assert project.listed_statuses() == ["skipped", "completed"]
