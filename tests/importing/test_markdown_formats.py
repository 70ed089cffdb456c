import pytest

from prizm.errors import PrizmError
from support.backlog_formats import FORMATS, save

CHECKLIST = """\
# Shop

## Cart
* [ ] Add a cart
  that persists
  - Use local storage.
  - [x] Model
  - [ ] View
+ [X] Show prices
Frontend:
1. [ ](optional) Dark mode
- [?] Coupons
"""


def test_a_checklist_runs_from_top_to_bottom(imports):
    added = imports("PRD.md", CHECKLIST)

    cart = "Add a cart that persists"
    assert added == [cart, "Show prices", "(optional) Dark mode", "Coupons"]
    assert imports.task("Show prices").status == "completed"
    assert imports.needs() == {added[2]: [cart], "Coupons": [added[2]]}
    assert imports.parts(cart) == [("Model", "completed"), ("View", "pending")]
    assert "Use local storage." in imports.brief(cart)
    assert "Shop > Cart" in imports.brief(cart)
    assert imports.brief("Coupons").count("Coupons") == 1
    assert imports.notes == "Unknown mark, taken as pending: [?] PRD.md:12."


@pytest.mark.parametrize("first", ["- [ ] Real", "- [ ] T001 Real", "- [ ] 1. Real"])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("- Forgot the box", 2),
        ("- [WIP] Odd box", 2),
        ("- [x](https://example.com/x)", 2),
        ("- [ ]", 2),
        ("| [ ] | In a table |", 2),
        ("\u2610 Drawn box", 2),
        ("## [ ] In a heading", 2),
        ("<!-- - [ ] In a comment -->", 2),
        ("```\n- [ ] In a fence\n```", 3),
        ("```\nnever closed", 2),
    ],
)
def test_what_may_be_a_task_but_is_left_out_is_named(imports, first, text, line):
    assert imports("tasks.md", f"{first}\n{text}\n") == ["Real"]
    assert f"tasks.md:{line}" in imports.notes


SPEC_KIT = """\
# Tasks: Cart

- [P] tasks touch different files

## Phase 1: Setup
- [X] T001 Create the project
- [ ] **T002** [P] Add linting
- [ ] T003 [P] Add CI

## Phase 2: Cart
- [ ] T004 [P] [US1] Add the model
- [~] T004a [US1] Add a cache
- [ ] T005 [US1] Add the service (depends
  on T001-T002)

## Checklist
- [ ] Every story has tests
"""


def test_spec_kit_runs_phases_in_order_and_marked_neighbours_together(imports):
    save(imports.root, {"specs/1/spec.md": "- [ ] A criterion\n", "specs/1/tasks.md": SPEC_KIT})

    assert len(imports("specs/1")) == 6

    service = "Add the service (depends on T001-T002)"
    assert imports.needs() == {
        "Add the model": ["Add CI", "Add linting"],
        service: ["Add linting", "Add the model", "Create the project"],
    }
    assert imports.task("Add a cache").status == "skipped"
    for text in ("User story: US1", "Phase 2: Cart", "See also spec.md, beside", "it is T005"):
        assert text in imports.brief(service)
    assert "without a task id were left out: tasks.md:17" in imports.notes
    assert "not the boxes in: spec.md" in imports.notes


def test_spec_kit_tasks_may_be_headings(imports):
    text = (
        "## Phase 1\n### T001: Model\n- [x] Fields\n"
        "### T002: View\nShow it.\n#### Acceptance\nAt any width.\n- [ ] Renders\n"
    )

    imports("tasks.md", text)

    assert imports.statuses() == {"Model": "completed", "View": "pending"}
    assert imports.parts("View") == [("Renders", "pending")]
    assert imports.brief("View").startswith("Show it.\n\nAcceptance\nAt any width.")
    assert not imports.notes


KIRO = """\
# Implementation Plan

- [x] 1. Set up
  - [ ]* 1.1 Write a property test
- [-] 2. Build the cart
- [x] 2.1 Add the model
  - _Requirements: 1.1, 3.2_
- [ ] 3. Build search
- [ ] 4. Checkpoint
"""


def test_kiro_nests_by_number_and_runs_from_top_to_bottom(imports):
    assert imports("tasks.md", KIRO) == ["Set up", "Build the cart", "Build search", "Checkpoint"]
    assert imports.parts("Build the cart") == [("Add the model", "completed")]
    assert "_Requirements: 1.1, 3.2_" in imports.brief("Build the cart")
    assert imports.needs() == {"Build search": ["Build the cart"], "Checkpoint": ["Build search"]}
    assert "Optional subtasks of done tasks are listed, but will not run: 1.1" in imports.notes


@pytest.mark.parametrize("wave", ['{"id": 0, "tasks": ["2.1", "3"]}', '["2.1", 3]'])
def test_kiro_waves_run_together(imports, wave):
    imports("tasks.md", f'{KIRO}\n## Task Dependency Graph\n```json\n{{"waves": [{wave}]}}\n```\n')

    assert imports.needs() == {"Checkpoint": ["Build search", "Build the cart"]}


BACKLOG_TASK = """\
---
id: BACK-10
title: 'Cart: totals'
status: Building
assignee: @someone
priority: high
dependencies: [task-2, task-03]
---
## Description
<!-- SECTION:DESCRIPTION:BEGIN -->
Sum the prices.
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [ ] #1 Total is shown
- [x] #2 Tax is included
<!-- AC:END -->
"""


def test_backlog_md_reads_the_board_and_what_was_completed(imports):
    files = {
        "config.yml": "statuses: [Ideas, Building, Shipped]\n",
        "tasks/back-10 - Cart.md": BACKLOG_TASK,
        "tasks/back-3 - B.md": "---\nid: BACK-3\ntitle: Prices\nstatus: Shipped\n---\n",
        "tasks/readme.md": "About this folder.\n",
        "tasks/loose.md": "No front matter.\n",
        "completed/back-2 - A.md": "---\nid: BACK-2\ntitle: Model\nstatus: Done\n---\n",
        "drafts/draft-1 - C.md": "---\nid: DRAFT-1\ntitle: Later\nstatus: Ideas\n---\n",
    }
    save(imports.root / "backlog", files)

    assert imports(".") == ["Model", "Prices", "Cart: totals"]

    assert list(imports.statuses().values()) == ["completed", "completed", "pending"]
    assert imports.needs() == {"Cart: totals": ["Model", "Prices"]}
    cart = imports.task("Cart: totals").fields
    assert cart["description"] == "Sum the prices."
    assert cart["acceptance_criteria"] == ["Total is shown", "Tax is included"]
    assert "loose.md" in imports.notes
    assert "1 in drafts/" in imports.notes
    assert imports("backlog/tasks/back-10 - Cart.md") == []


def test_a_folder_of_checklists_is_read_in_order_of_name(imports):
    files = {"10.md": "- [ ] Test\n", "2.md": "- [ ] Test\n", "1.md": "- [ ] Build\n"}
    save(imports.root / "prd", {**files, "later/a.md": "- [ ] Later\n"})

    assert imports("prd") == ["Build", "Test", "Test"]
    assert [it.dependencies for it in imports.listed.tasks] == [(), ("F-001",), ("F-002",)]
    assert "not: later" in imports.notes
    assert imports("prd/2.md") == []


def test_a_project_is_searched_only_in_the_usual_places(imports):
    save(imports.root, {**FORMATS["Ralph"]([("A", False)]), "tsconfig.json": '{"a": 1, // b\n}'})
    assert imports(".") == ["A"]

    save(imports.root, FORMATS["Kiro"]([("B", False)]))
    with pytest.raises(PrizmError, match=r"several backlogs: .*prd.json, .*tasks.md"):
        imports(".")


def test_colours_from_a_terminal_hide_no_box(imports):
    assert imports("PRD.md", "- [ ] Cart\n\x1b[32m- [x] Prices\x1b[0m\n") == ["Cart", "Prices"]
    assert imports.task("Prices").status == "completed"
