import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.project import always, answers, fails, runs, wait_until, writes

SECRET = "marmalade"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/hangs"):
            self.server.released.wait()
            return
        works = self.path.startswith("/works")
        self.server.messages += [message] * works
        self.send_response(200 if works else 500)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.messages, server.released = [], threading.Event()
        server.url = lambda how: f"json://me:{SECRET}@127.0.0.1:{server.server_port}/{how}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.released.set()
        server.shutdown()


def to_a_file(project, **more):
    """Configures a command, and returns a function that reads what it was given."""
    log = project.tmp / "notified"
    log.touch()
    command = f'cat >> {log}; printf "%s\\n" "$PRIZM_TITLE" >> {log}.titles'
    project.configure(notify={"command": command, "timeout": 120, **more})
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def test_apprise_tells_of_a_question_while_the_run_goes_on_and_of_its_end(project, service):
    project.configure(notify={"timeout": 120})
    project.list_features({"title": "Search for @everyone"}, {})
    go = project.tmp / "go"
    waiting = runs(f"until [ -e {go} ]; do sleep 0.05; done; env | grep NOTIFY > env.txt; true")
    script = {"F-001:implement": answers(question="Which port?"), "F-002:implement": waiting}
    project.agent.script(script)
    process = project.start(
        "feature", "run", "--quick", env={"PRIZM_NOTIFY_URLS": service.url("works")}
    )

    wait_until(lambda: service.messages)
    go.touch()
    process.communicate()

    asked, ended = service.messages
    assert asked["title"] == "repo: F-001 needs you: Search for @\u2060everyone"
    assert "Which port?" in asked["message"] and "prizm answer F-001" in asked["message"]
    assert ended["title"] == "repo: run 1 ended: 1 landed, 1 needs you"
    assert "$0.03" in ended["message"]
    assert project.read("env.txt") == ""


def test_a_command_gets_text_as_data_and_no_test_output(project):
    notified = to_a_file(project, on=["Needs_Person"])
    project.check_with("test ! -e bad.txt || { echo in $((6 * 7)) ways; exit 1; }")
    project.agent.script(implement=writes("bad.txt", "bad"), repair=always(writes("r.txt", "{n}")))
    title = "Quote '$(touch ran)' and `touch ran`"

    status = project.run("--quick", requirement=title, exits=1)

    (message,) = notified()
    assert (message["event"], message["task"]) == ("needs_person", "T-001")
    assert "in 42 ways" in status["reason"] and "42" not in message["body"]
    assert (project.tmp / "notified.titles").read_text() == f"repo: T-001 needs you: {title}\n"
    assert not (project.root / "ran").exists()


def test_a_usage_limit_is_told_once_and_a_spent_budget_too(project):
    notified = to_a_file(project)
    project.configure(run={"max_cost_usd": 0.01})
    project.list_features({}, {})
    project.agent.script(implement=[fails("rate_limit", retry_after=0.1)] * 2)

    project.prizm("feature", "run", "--quick", exits=1)

    assert [(it["event"], it["title"]) for it in notified()] == [
        ("limit", "repo: the agent hit a usage limit"),
        ("limit", "repo: the run reached its budget"),
        ("run_ended", "repo: run 1 ended: 0 landed, 2 unfinished"),
    ]


def test_channels_that_hang_or_fail_change_nothing_and_show_no_secret(project, service):
    command = f"echo {SECRET}; echo {SECRET} >&2; sleep 300"
    project.configure(notify={"command": command, "timeout": 2})
    project.agent.script(implement=fails("rate_limit", retry_after=0.1))

    status = project.run("--quick", env={"PRIZM_NOTIFY_URLS": service.url("hangs")})

    assert status["status"] == "completed"
    assert project.last.stderr.count("A notification to ") == 2
    assert SECRET not in project.last.stdout + project.last.stderr
    wait_until(lambda: not project.living_processes())
    kept = (path for path in project.root.glob(".git/prizm/**/*") if path.is_file())
    assert not [path for path in kept if SECRET.encode() in path.read_bytes()]


def test_the_test_notification_names_each_channel_without_its_secret(project, service):
    assert "No notification is set up" in project.prizm("notify", exits=2).stderr
    urls = [service.url("works"), service.url("refuses"), SECRET]
    project.configure(notify={"urls": urls, "command": "exit 3", "timeout": 120})

    done = project.prizm("notify", exits=1)

    assert (done.stdout + done.stderr).splitlines() == [
        "Sent to URL 1 (json).",
        "Not sent to URL 2 (json): it was not accepted.",
        "Not sent to URL 3: apprise does not understand the URL.",
        "Not sent to the [notify] command: it exited with status 3.",
    ]
    assert len(service.messages) == 1
