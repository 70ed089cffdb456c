"""The dashboard without a browser."""

import json
import re
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from support.project import answers, runs, wait_until, writes


def ask(url, body=None, **headers):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=120)
    connection.request("POST" if body else "GET", f"{parts.path}?{parts.query}", body, headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def reply(dashboard, task, action, seen, text=""):
    body = json.dumps({"task": task, "action": action, "seen": seen, "text": text})
    return ask(f"{dashboard}reply", body, Origin=f"http://{urlsplit(dashboard).netloc}")


def seen(dashboard, other_than=None):
    def shown():
        found = re.findall(r'name="seen" value="(.*:0)"', ask(dashboard)[1])
        return next((it for it in found if it != other_than), None)

    return wait_until(shown)


def test_only_its_own_address_on_loopback_is_served(project, dashboard):
    parts = urlsplit(dashboard)
    sockets = psutil.Process(project.started[0].pid).net_connections()

    assert [it.laddr.ip for it in sockets if it.status == "LISTEN"] == ["127.0.0.1"]
    assert "No tasks yet" in ask(dashboard)[1]
    assert ask(dashboard, Host="localhost:9000")[0] == 200
    assert ask(dashboard, Host="dashboard.example")[0] == 403
    assert ask(dashboard, Origin="http://127.0.0.1:1")[0] == 403
    assert ask(f"{dashboard}reply", "{}")[0] == 403
    for path in ("/", "/wrong/", f"{parts.path[:-2]}/", "/%C3%A9/"):
        status, text = ask(f"http://{parts.netloc}{path}")
        assert status == 403
        assert parts.path not in text
    assert project.start("ui").stdout.readline().split("/")[3] not in dashboard
    assert "Cannot listen" in project.prizm("ui", "--port", str(parts.port), exits=2).stderr


def test_an_approval_covers_only_what_the_page_showed(project, dashboard):
    project.prizm("run", "Do the thing", "--quick", exits=1)
    earlier = seen(dashboard)
    Path(project.status()["workspace"], "later.txt").write_text("never shown\n")
    project.prizm("resume", "T-001", exits=1)

    for action in ("approve", "answer", "retry", "skip", "reset"):
        status, text = reply(dashboard, "T-001", action, earlier, "a note")
        assert (status, "has moved on" in text) == (409, True), action
    assert project.status()["status"] == "blocked"

    assert reply(dashboard, "T-001", "approve", seen(dashboard, earlier))[0] == 200
    wait_until(lambda: project.status()["workspace"] is None)
    assert "later.txt" in project.files()


def test_a_task_that_the_live_run_leaves_out_goes_on_when_that_run_ends(project, dashboard):
    go = project.tmp / "go"
    project.list_features({}, {})
    waits = runs(f"echo x > x; until [ -e {go} ]; do sleep 0.1; done")
    project.agent.script({"F-001:implement": answers(question="?"), "F-002:implement": waits})
    project.prizm("feature", "run", "F-001", "--quick", exits=1)
    project.start("feature", "run", "F-002", "--quick")
    wait_until(lambda: project.agent.requests("implement", "F-002"))

    assert reply(dashboard, "F-001", "answer", seen(dashboard), "Yes.")[0] == 200
    go.touch()

    wait_until(lambda: project.listed_statuses() == ["completed", "completed"])


def test_bad_input_and_a_task_that_cannot_start_are_explained(project, dashboard):
    project.agent.script(implement=answers(question="?"))
    project.run("--quick", exits=1)
    now = seen(dashboard)

    assert reply(dashboard, "T-001", "answer", now, " ")[0] == 409
    assert reply(dashboard, "T-001", "approve", now)[0] == 409
    assert reply(dashboard, "T-001", "merge", now)[0] == 400
    assert reply(dashboard, "T-404", "retry", now)[0] == 409
    assert ask(f"{dashboard}task/T-404/diff")[0] == 404
    assert "There is no run 9" in ask(f"{dashboard}timeline?run=9")[1]
    assert ask(f"{dashboard}task/T-001/transcript?turn=x&page=-1")[0] == 200

    project.write({"prizm.toml": "colour = 1\n"})
    status, text = reply(dashboard, "T-001", "answer", now, "Yes.")
    assert status == 409
    assert "Your reply is recorded" in text
    assert "colour" in text
    assert 'value="retry"' in ask(dashboard)[1]

    (project.root / ".git/prizm/tasks/T-001/journal.jsonl").write_text("damaged\n")
    project.write({".prizmkit/plans/feature-list.json": "{"})
    wait_until(lambda: "is damaged" in ask(f"{dashboard}task/T-001/diff")[1])
    wait_until(lambda: "tasks are left out" in ask(dashboard)[1])


def test_a_long_diff_is_paged_whole_and_a_live_transcript_hides_secrets(project, dashboard):
    go, secret = project.tmp / "go", "q8Zr2LmX0vTn4Kpa"
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"SHOP_PASSWORD={secret}\n"})
    lines = [f"line {number}" for number in range(4000)]
    project.agent.script(
        implement=writes("long name.txt", "\n".join(lines) + "\n"),
        code_review=runs(f"echo {secret} it is; until [ -e {go} ]; do sleep 0.1; done"),
    )
    run = project.start("run", "Do the thing", "--quick")

    wait_until(lambda: "[redacted] it is" in ask(f"{dashboard}task/T-001/transcript")[1])
    pages = "".join(ask(f"{dashboard}task/T-001/diff?page={page}")[1] for page in (1, 2, 3))
    go.touch()

    shown = re.findall(r'data-new="(\d+)">\+(.*)</p>', pages)
    assert shown == [(str(number), line) for number, line in enumerate(lines, 1)]
    assert "long name.txt (continued)" in pages
    run.wait(120)
