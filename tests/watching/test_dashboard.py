"""The dashboard in a real browser."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from support.project import always, answers, corrects, decides, finding, runs, wait_until, writes

MARKUP = '"></textarea></pre><img src=x onerror=window.ran=1><script>window.ran=1</script>'
SHOWN = "<script>window.ran=1</script>"


def card(page, task_id):
    return page.get_by_role("form", name=task_id)


def test_a_person_answers_sends_back_and_approves_during_a_live_run(project, dashboard, page):
    go = project.tmp / "go"
    project.configure(run={"approve": ["commit"]})
    project.list_features({}, {})
    project.agent.script(
        {
            "F-001:implement": answers(question="Which format?"),
            "F-002:implement": runs(f"echo x > x; until [ -e {go} ]; do sleep 0.1; done"),
            "F-001:repair": writes("F-001.txt", "reworded\n"),
        }
    )
    page.goto(dashboard)
    run = project.start("feature", "run", "--quick")

    expect(page.locator("#running")).to_contain_text("Feature 2")
    expect(card(page, "F-001")).to_contain_text("Which format?")
    card(page, "F-001").get_by_label("Your answer").fill("Use YAML.")
    page.keyboard.press("Control+Enter")
    card(page, "F-001").get_by_label("What should change?").fill("Reword it.")
    card(page, "F-001").get_by_role("button", name="Send back").click()
    wait_until(lambda: project.agent.requests("repair"))
    card(page, "F-001").get_by_role("button", name="Approve").click()

    expect(page.locator("#landed")).to_contain_text("Feature 1")
    assert "Use YAML." in project.agent.requests("implement", "F-001")[-1]["prompt"]
    assert "Reword it." in project.agent.prompt_of("repair")
    assert project.read("F-001.txt") == "reworded\n"
    assert run.poll() is None

    # Once the run has ended, the dashboard itself has to start the task.
    go.touch()
    assert run.wait(120) == 1
    card(page, "F-002").get_by_role("button", name="Approve").click()
    expect(page.locator("#landed")).to_contain_text("Feature 2")
    expect(page.locator("#needs")).to_contain_text("Nothing needs you")
    wait_until(lambda: project.listed_statuses() == ["completed", "completed"])
    assert project.landed() == ["F-001", "F-002"]


def test_typing_survives_an_update_and_retry_and_skip_work(project, dashboard, page):
    project.configure(run={"max_attempts": 1})
    project.agent.script(
        {"T-001:implement": answers(question="Why?"), "T-002:implement": runs("false")}
    )
    project.run("--quick", exits=1)
    page.goto(dashboard)
    card(page, "T-001").get_by_label("Your answer").press_sequentially("Half a")

    project.run("--quick", exits=1)
    expect(card(page, "T-002")).to_contain_text("failed")
    page.keyboard.type(" thought")
    expect(card(page, "T-001").get_by_label("Your answer")).to_have_value("Half a thought")

    card(page, "T-002").get_by_role("button", name="Retry", exact=True).click()
    expect(page.locator("#landed")).to_contain_text("T-002")
    page.once("dialog", lambda dialog: dialog.accept())
    card(page, "T-001").get_by_role("button", name="Skip").click()
    expect(page.get_by_role("status")).to_contain_text("T-001 is skipped")
    assert [it["status"] for it in project.statuses()] == ["skipped", "completed"]


def test_markup_stays_text_on_every_page_which_all_fit_a_phone(project, dashboard, page):
    project.commit({"check.sh": f"echo '{MARKUP}'\n"})
    project.check_with("sh check.sh")
    described = {"title": MARKUP, "description": f"{MARKUP}\n\n![a](x) [b](javascript:ran=1)"}
    project.list_features(described, described, {**described, "dependencies": ["F-002"]})
    project.agent.script(
        {
            "F-001:independent_review": [{}, corrects(MARKUP)],
            "F-002:plan": always(answers(question=MARKUP)),
        },
        plan=writes("{artifacts}/plan.md", f"- [ ] {MARKUP}\n"),
        implement=writes("<img src=x>.html", f"{MARKUP}\n", **answers(summary=MARKUP)),
        code_review=answers(findings=[finding("rejected", MARKUP)]),
        adjudicate=decides("rejected"),
    )
    project.prizm("feature", "run", exits=1)
    page.set_viewport_size({"width": 360, "height": 700})
    tabs = ["summary", "plan", "diff", "reviews", "tests", "receipt", "transcript?turn=4"]
    paths = ["", "board", "graph", "timeline", "task/F-003/summary"]

    for path in [*paths, *(f"task/F-001/{tab}" for tab in tabs)]:
        assert page.goto(dashboard + path).status == 200, path
        assert SHOWN in page.locator("#tab" if "task" in path else "main").text_content(), path
        assert page.locator("main :is(img, script, a[href^=javascript])").count() == 0, path
        assert page.evaluate("window.ran") is None, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    page.goto(f"{dashboard}task/F-001/reviews")
    expect(page.locator(".finding").last).to_contain_text("why it is rejected")


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_a_page_of_another_origin_cannot_reply_even_with_the_token(project, dashboard, page):
    project.list_features({})
    skip = json.dumps({"task": "F-001", "action": "skip", "seen": ""})
    send = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()

    page.evaluate(send, [f"{dashboard}reply", skip])
    assert project.listed_statuses() == ["pending"]

    page.goto(dashboard)
    page.evaluate(send, [f"{dashboard}reply", skip])
    assert project.listed_statuses() == ["skipped"]
