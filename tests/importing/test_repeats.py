"""A source changes between imports, and so does the list."""

from prizm.backlog.writeback import StatusChange, write_statuses


def boxes(*titles):
    return "".join(f"- [ ] {title}\n" for title in titles)


def issue(number, title, repository="o/r", **fields):
    url = f"https://github.com/{repository}/issues/{number}"
    return {"number": number, "title": title, "state": "OPEN", "url": url, **fields}


def mark(imports, title, status, notes=None):
    change = StatusChange(title, status, notes)
    write_statuses(imports.list, "feature", {imports.task(title).id: change})


def test_only_new_tasks_are_added_and_they_wait_for_listed_ones(imports):
    imports("a.md", boxes("A", "B"))
    imports.list.write_text(imports.list.read_text().replace('"A"', '"A, reworded by hand"'))

    assert imports("a.md", boxes("a", "B", "C", "B")) == ["C", "B"]
    assert [it.dependencies for it in imports.listed.tasks[2:]] == [("F-002",), ("F-003",)]


def test_a_task_finished_in_the_source_is_completed_and_none_is_ever_reopened(imports):
    imports("a.md", boxes("Elsewhere", "Here") + "- [x] Unticked\n- [x] Reset\n")
    mark(imports, "Here", "completed", ["Did it."])
    mark(imports, "Reset", "pending")

    imports("a.md", "- [x] Elsewhere\n" + boxes("Here", "Unticked") + "- [x] Reset\n")

    assert list(imports.statuses().values()) == ["completed"] * 3 + ["pending"]
    assert imports.outcome.finished == ["F-001"]
    assert imports.notes.startswith("Open again in the source")
    assert imports.notes.endswith(": F-003.")


def test_a_task_moved_to_another_heading_is_the_same_task(imports):
    imports("a.md", "## To do\n" + boxes("A", "B", "C", "D"))

    assert imports("a.md", "## Done\n- [x] A\n") == []
    assert imports.task("A").status == "completed"


def test_a_common_title_in_a_rewritten_file_is_new_work(imports):
    imports("PRD.md", "## Cart\n" + boxes("Model", "View", "Add tests"))

    added = imports("PRD.md", "## Search\n" + boxes("Index", "Query", "Add tests"))

    assert added == ["Index", "Query", "Add tests"]
    assert imports("PRD.md") == []


def test_a_new_prd_with_the_same_ids_is_new_work(imports):
    def prd(branch, title):
        return {"branchName": branch, "userStories": [{"id": "US-001", "title": title}]}

    imports("prd.json", prd("cart", "Add a cart"))

    assert imports("prd.json", prd("search", "Add search")) == ["Add search"]
    assert imports("prd.json", prd("search", "Add filters")) == ["Add filters"]
    assert "with another title: US-001 (then F-002)" in imports.notes


def test_renumbered_and_retitled_tasks_are_recognised(imports):
    def tasks(*entries):
        return {"tasks": [{"id": n, "title": it, "details": text} for n, it, text in entries]}

    imports("t.json", tasks((1, "A", "a"), (2, "B", "b"), (3, "C", "c")))

    assert imports(
        "t.json", tasks((1, "A!", "a"), (2, "N", "n"), (3, "B", "b"), (4, "C", "c"))
    ) == ["N"]
    assert "Reworded in the source, and left as listed: F-001" in imports.notes


def test_a_moved_file_is_the_same_backlog_but_a_similar_one_is_not(imports):
    imports("a.md", boxes("Set up", "Test", "Cart"))
    (imports.root / "a.md").rename(imports.root / "b.md")
    assert imports("b.md") == []

    (imports.root / "b.md").rename(imports.root / "a.md")
    assert imports("c.md", boxes("Set up", "Test", "Search")) == ["Set up", "Test", "Search"]


def test_issues_are_known_by_repository_and_number(imports):
    imports("first.json", [issue(1, "Cart"), issue(2, "Search")])

    later = [issue(2, "Search, renamed"), issue(3, "Tax", body="Depends on #1")]
    assert imports("second.json", later) == ["Tax"]
    assert imports.needs() == {"Tax": ["Cart"]}
    assert imports("first.json", [issue(1, "Cart", "o/other")]) == ["Cart"]


def test_issues_without_an_address_are_not_known_by_number_alone(imports):
    imports("issues.json", [{"number": 1, "title": "Cart", "state": "OPEN"}])

    assert imports("issues.json", [{"number": 1, "title": "Tax", "state": "CLOSED"}]) == ["Tax"]
    assert imports.task("Cart").status == "pending"


def test_what_a_listed_task_gained_in_the_source_is_named(imports):
    imports("a.md", boxes("A"))

    assert imports("a.md", boxes("First", "A") + "  - [ ] Part\n") == ["First"]
    assert '"Part" of F-001' in imports.notes
    assert "now gives more to: F-001" in imports.notes
