"""The samples are as a release wrote them. Never edit one: every later release must open it."""

import shutil
from pathlib import Path

import msgspec
import pytest

from prizm.deploy.state import State
from prizm.project.config import load_config

SAMPLES = Path(__file__).parent


@pytest.fixture
def stored(project):
    shutil.copytree(SAMPLES / "project", project.root, dirs_exist_ok=True)
    project.commit({})
    journal = (SAMPLES / "journal-1.jsonl").read_text()
    run = (SAMPLES / "run-1.jsonl").read_text()
    project.write({".git/prizm/tasks/F-001/journal.jsonl": journal, ".git/prizm/runs/2.jsonl": run})
    return project


def test_a_journal_and_the_three_lists_open(stored):
    tasks = {task["id"]: task for task in stored.statuses()}
    log = stored.prizm("log", "F-001").stdout

    assert {name: task["status"] for name, task in tasks.items()} == {
        "F-001": "completed",
        "F-002": "pending",
        "B-001": "failed",
        "R-001": "completed",
    }
    assert (tasks["F-001"]["turns"], tasks["F-001"]["cost_usd"]) == (18, 0.18)
    for told in ("Which word?", "the reviewer had tools: Read", "conflicts in app.txt"):
        assert told in log
    assert "landed a3004e3e1e on main" in log


def test_a_runs_record_opens(stored):
    assert "F-001" in stored.prizm("report", "2", "--markdown").stdout


def test_the_configuration_and_the_docs_open(stored):
    config = load_config(stored.root)

    assert (config.checks.extra[0].paths, config.run.max_cost_usd) == (["web/**"], 50)
    assert "can arrive twice" in stored.prizm("docs", "show", "src/billing").stdout
    stored.prizm("docs", "check")


def test_a_deploy_targets_state_opens():
    state = msgspec.json.decode((SAMPLES / "deploy-state-1.json").read_bytes(), type=State)

    assert (state.live_release.port, state.history[0].outcome) == (8001, "live")
