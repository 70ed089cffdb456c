from prizm.records.runs import read_runs
from prizm.repo.repository import Repository
from support.project import answers, wait_until


def records(project):
    return list(read_runs(Repository.find(project.root)))


def test_each_run_records_only_its_own_share_of_a_task(project):
    project.list_features({}, {"dependencies": ["F-001"]})
    project.agent.script({"F-001:implement": answers(question="Which port?")})
    project.prizm("feature", "run", "--quick", exits=1)
    project.prizm("answer", "F-001", "8080")
    project.prizm("resume", "F-001", "--yes")

    second, first = records(project)

    assert (first.number, first.kind, first.stopped_reason) == (1, "feature", "incomplete")
    assert [(it.id, it.turns, it.landed) for it in first.tasks] == [("F-001", 1, False)]
    assert [(it.id, it.status) for it in first.passed_over] == [("F-002", "skipped")]
    assert (second.kind, second.stopped_reason) == ("resume", "completed")
    assert [(it.id, it.turns, it.landed) for it in second.tasks] == [("F-001", 2, True)]
    assert (first.spent_usd, second.spent_usd) == (0.01, 0.02)


def test_a_killed_run_is_told_from_a_living_one(project):
    project.agent.script(implement={"sleep": 300})
    process = project.start("run", "Wait", "--quick")
    wait_until(project.agent.requests)
    assert records(project)[0].stopped_reason == "running"

    process.kill()
    process.wait()

    assert records(project)[0].stopped_reason == "killed"
    project.prizm("reset", "T-001")
