import shutil
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from prizm.records.account import Account, Entry
from prizm.records.account_markdown import PULL_REQUEST_LIMIT, account_markdown
from prizm.records.runs import RunRecord
from support.project import always, answers, writes

MARKUP = "<img src=x onerror=document.title=1></code><script>document.title=1</script> **b** | #1"
RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def markdown(project, *runs):
    return project.prizm("report", "--markdown", *runs).stdout


def test_the_page_answers_three_questions_at_a_glance_and_text_stays_text(project):
    project.check_with("test ! -e bad.txt || { echo '</pre><i>'$((6 * 7)) ways; exit 1; }")
    project.list_features({"title": MARKUP}, {"title": MARKUP}, {}, {"dependencies": ["F-003"]})
    script = {
        "F-001:implement": writes("a.txt", "a", **answers(summary=MARKUP)),
        "F-002:implement": answers(question=f"`{MARKUP}` or {MARKUP}?"),
        "F-003:implement": writes("bad.txt", "bad"),
    }
    project.agent.script(script, repair=always(writes("r.txt", "{n}")))
    project.prizm("feature", "run", "--quick", exits=1)
    spent = sum(status["cost_usd"] for status in project.statuses())
    dirty = project.git("status", "--porcelain")

    path = project.prizm("report").stdout.strip()

    assert project.git("status", "--porcelain") == dirty
    with sync_playwright() as playwright:
        chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))))
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.set_viewport_size({"width": 375, "height": 700})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{path}")
        assert requests == [f"file://{path}"]
        assert page.locator("script, img, i").count() == 0
        figures = page.locator(".figures").inner_text().split()
        assert " ".join(figures) == f"1 landed 2 need you 1 unfinished ${spent:.2f} cost"
        asks, fails = page.locator("article").all()
        assert asks.inner_text().count(MARKUP) == 3
        assert 'prizm answer F-002 "…"' in asks.locator("code").all_inner_texts()
        assert "</pre><i>42 ways" in fails.locator("pre").text_content()
        landed = page.locator("tbody tr").first.inner_text()
        assert landed.count(MARKUP) == 2 and "No independent review" in landed
        assert project.status("F-001")["commit"][:10] in landed
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    text = markdown(project)
    assert "The checks still fail" in text and "42 ways" not in text


def test_an_old_account_keeps_its_cost_and_drops_what_was_dealt_with(project):
    project.list_features({}, {})
    project.agent.script(implement=answers(question="Which port?"))
    project.prizm("feature", "run", "--quick", exits=1)
    project.prizm("answer", "F-001", "8080")
    project.prizm("reset", "F-002")
    project.prizm("resume", "F-001", "--yes")
    project.prizm("feature", "run", "F-001")

    first, latest, both = markdown(project, "1"), markdown(project), markdown(project, "2", "1")

    assert first.startswith("## 0 landed, 1 unfinished\n\nCost: **$0.02**")
    assert "It has landed since." in first and "It has been reset since." in first
    assert latest.startswith("## 1 landed\n\nCost: **$0.02**") and "Run 2 " in latest
    assert both.startswith("## 1 landed, 1 unfinished\n\nCost: **$0.04**")
    assert len(project.prizm("report", "--list").stdout.splitlines()) == 3
    assert "There is no run 4" in project.prizm("report", "4", exits=2).stderr
    project.prizm("report", "-o", "out/Night.MD")
    assert project.read("out/Night.MD") == latest
    assert "cannot be written" in project.prizm("report", "-o", "app.txt/x", exits=2).stderr


def test_an_agent_without_prices_is_not_called_free(project):
    assert "Nothing has run" in project.prizm("report", exits=2).stderr
    project.agent.script(implement={**answers(question="Why?"), "reply": {"usage": {}}})
    project.run("--quick", exits=1)

    assert "Cost: **not reported** (1 turn)" in markdown(project)


def account_with(text, copies=1):
    fields = {"id": "F-001", "title": text, "gist": text, "checks": text, "caveats": [f"a{text}a"]}
    stopped = [Entry(status="blocked", next=text, **fields)] * copies
    landed = [Entry(status="landed", **fields)] * copies
    return Account("app", [RunRecord(kind="run", base="main")], [], stopped, landed)


def elements(text):
    blocks = RENDERER.parse(account_markdown(account_with(text)))
    tokens = [*blocks, *(child for block in blocks for child in block.children or [])]
    return [token.type for token in tokens if token.type not in ("text", "code_inline")]


PIECES = [*"`*_~[]()<>|&#!\\$@:\n a", "``", "<b>", "- ", "&amp;", "[a](b)", " `<b>` "]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_adds_an_element_to_the_markdown(text):
    assert elements(f"{text}x") == elements("x")


@pytest.mark.parametrize("text", ["@team", "fixes #12", "GH-12", "https://a.invalid", "www.a.b"])
def test_text_calls_nobody_closes_nothing_and_links_nowhere(text):
    shown = unescape(RENDERER.render(account_markdown(account_with(text))))
    assert text not in shown and text in shown.replace("\u2060", "")


def test_a_long_account_is_cut_to_fit_a_pull_request_and_says_so():
    text = account_markdown(account_with("word " * 20, copies=1000), PULL_REQUEST_LIMIT)
    assert PULL_REQUEST_LIMIT / 2 < len(text) <= PULL_REQUEST_LIMIT
    assert text.startswith("## 1000 landed, 1000 need you")
    assert text.count("more are in `prizm report`") == 2
