import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizm.project.docs import Guidance, docs_folder, docs_map, guidance, problems
from prizm.project.docs.parsing import parse_doc

DOCS = ".prizmkit/prizm-docs"
ROOT_PATH, SHELF_PATH, DATES_PATH = (
    f"{DOCS}/{name}.prizm" for name in ("root", "shelf", "shelf/dates")
)
ROOT = f"""\
PRIZM_VERSION: 4
PROJECT: Pantry
LANG: Python
MODULE_INDEX:
- shelf: Stock levels. -> {SHELF_PATH}
RULES:
- MUST: keep weights in grams
"""
SHELF = """\
MODULE: shelf
FILES: 4
RESPONSIBILITY: Stock levels
DEPENDENCIES: none
TRAPS:
- [LOW] counts are cached | FIX: refresh
DECISIONS:
- one table per shelf
"""
DATES = """\
MODULE: shelf/dates
FILES: dates.py
RESPONSIBILITY: Expiry
DEPENDENCIES: none
TRAPS:
- [REVIEW][CRITICAL] expiry is 当地 time
  | FIX: convert first
"""
OLD_ROOT = """\
PRIZM_VERSION: 1.0
PROJECT: Pantry
LANG: Python
MODULE_INDEX:
- gone -> .prizm-docs/gone.prizm
- public -> (no doc)
RULES:
- Weights are grams
UPDATED: 2026-01-01
"""


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())
    return root


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {ROOT_PATH: ROOT, SHELF_PATH: SHELF, DATES_PATH: DATES})


def errors(*arguments):
    return [problem.message for problem in problems(*arguments) if problem.error]


def test_a_file_gets_the_root_rules_and_then_its_modules_entries_by_severity(project):
    assert guidance(project, ["shelf/dates.py"], 4000) == Guidance(
        "Whole project:\n- Rule: MUST: keep weights in grams\n"
        "shelf/dates:\n- Trap: [REVIEW][CRITICAL] expiry is 当地 time | FIX: convert first\n"
        "shelf:\n- Trap: [LOW] counts are cached | FIX: refresh\n- Decision: one table per shelf",
        [],
    )


@pytest.mark.parametrize("paths", [[], ["shelfish/dates.py"], ["README.md"]])
def test_other_paths_get_only_the_root(project, paths):
    assert guidance(project, paths, 4000).text.splitlines() == [
        "Whole project:",
        "- Rule: MUST: keep weights in grams",
    ]


def test_a_folder_gets_the_docs_inside_it_and_a_file_not_its_neighbours(project):
    assert "expiry" in guidance(project, ["shelf/"], 4000).text
    assert "expiry" not in guidance(project, ["shelf/counts.py"], 4000).text


@pytest.mark.parametrize(
    "scope", ["MODULE: lib/a, src/auth/ (login)", "MODULE: src/auth/entry\nFILES: x.py, login.py"]
)
def test_a_doc_is_found_by_what_it_says_it_covers(project, scope):
    write(project, {f"{DOCS}/identity.prizm": f"\ufeff{scope}\nTRAPS:\n- tokens expire\n"})
    assert "tokens expire" in guidance(project, ["src/auth/login.py"], 4000).text
    assert "tokens expire" not in guidance(project, ["src/other.py"], 4000).text


def test_rule_files_come_last_and_keep_their_examples(project):
    rules = "# Backend\n## Errors\n- Wrap them\n\n```\n# so\n- wrap(e)\n```\n- Log once\n"
    write(project, {".prizmkit/rules/backend-rules.md": rules})
    assert guidance(project, ["x.py"], 4000).text.endswith(
        "backend rules, Errors:\n- Wrap them\n```\n# so\n- wrap(e)\n```\n- Log once"
    )


def test_at_every_limit_entries_are_whole_and_each_incomplete_doc_is_named(project):
    whole = guidance(project, ["shelf/dates.py"], 4000).text
    words = {ROOT_PATH: ["grams"], SHELF_PATH: ["cached", "table"], DATES_PATH: ["expiry"]}
    for limit in range(len(whole.encode()) + 1):
        found = guidance(project, ["shelf/dates.py"], limit)
        assert len(found.text.encode()) <= limit
        assert set(found.text.splitlines()) <= set(whole.splitlines())
        assert found.omitted == [
            doc for doc in words if not all(word in found.text for word in words[doc])
        ]
    assert found.text == whole


def test_docs_saved_on_windows_in_the_older_folder_give_the_same_guidance(project, tmp_path):
    files = {"root": ROOT, "shelf": SHELF.replace("TRAPS", "Traps"), "shelf/dates": DATES}
    older = write(
        tmp_path / "older",
        {f".prizm-docs/{n}.prizm": "\ufeff" + t.replace("\n", "\r\n") for n, t in files.items()},
    )
    assert guidance(older, ["shelf/dates.py"], 4000) == guidance(project, ["shelf/dates.py"], 4000)
    assert errors(older, [f".prizm-docs/{name}.prizm" for name in files]) == []
    assert ".prizm-docs/root.prizm" in docs_map(older)


def test_a_project_without_docs_has_nothing_to_say(tmp_path):
    assert guidance(tmp_path, ["a.py"], 4000) == Guidance("", [])
    assert docs_map(tmp_path) == ""
    assert docs_folder(tmp_path) == DOCS


@pytest.mark.parametrize("link", [SHELF_PATH, f"{DOCS}/shelf", DOCS, ".prizmkit"])
def test_links_out_of_the_repository_are_not_followed(project, tmp_path, link):
    (project / link).rename(tmp_path / "outside")
    (project / link).symlink_to(tmp_path / "outside")
    doc, word = (SHELF_PATH, "cached") if link == SHELF_PATH else (DATES_PATH, "expiry")
    assert word not in guidance(project, ["shelf/dates.py"], 4000).text
    assert "inside the repository" in errors(project, [doc])[0]


def test_first_docs_in_the_minimal_form_are_valid(project):
    assert problems(project, [ROOT_PATH, SHELF_PATH], {}) == []
    assert errors(project, [DATES_PATH], {}) == []


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (ROOT_PATH, ROOT.replace("LANG", "TONGUE"), "needs a LANG: line"),
        (ROOT_PATH, ROOT.replace("shelf.prizm", "shop.prizm"), "shop.prizm, which does not exist"),
        (SHELF_PATH, SHELF + "SUBDIRS:\n- units: units.prizm\n", "points to units.prizm"),
        (SHELF_PATH, SHELF + "\nToday we learned a lot.\n", "Today we learned"),
        (SHELF_PATH, SHELF + "- x\n" * 1100, "may have 4096"),
        (DATES_PATH, DATES + "- x\n" * 1300, "may have 5120"),
        (f"{DOCS}/notes.md", "# Notes", "is not a Prizm doc"),
        (".prizm-docs/shop.prizm", SHELF, "keep them all in one folder"),
    ],
    ids=range(8),
)
def test_a_new_fault_is_an_error_and_an_inherited_one_is_not(project, path, text, expected):
    write(project, {path: text})
    [message] = errors(project, [path])
    assert expected in message
    assert errors(project, [path], {path: text.encode()}) == []


def test_an_oversized_doc_may_shrink_but_not_grow(project):
    large = SHELF + "- x\n" * 1100
    write(project, {SHELF_PATH: large})
    assert errors(project, [SHELF_PATH], {SHELF_PATH: (large + "- y\n").encode()}) == []
    assert errors(project, [SHELF_PATH], {SHELF_PATH: large[:-4].encode()}) != []


def test_an_older_doc_answers_only_for_what_the_edit_broke(tmp_path):
    path = ".prizm-docs/root.prizm"
    write(tmp_path, {path: OLD_ROOT})
    assert [problem.error for problem in problems(tmp_path, [path])] == [False] * 3
    write(tmp_path, {path: OLD_ROOT.replace("- public", "- new -> new.prizm\n- public")})
    assert errors(tmp_path, [path], {path: OLD_ROOT.encode()}) == [
        "points to new.prizm, which does not exist"
    ]


def test_deleting_a_doc_is_an_error_only_while_others_need_it(project):
    (project / DATES_PATH).unlink()
    assert errors(project, [DATES_PATH]) == []
    (project / SHELF_PATH).unlink()
    assert errors(project, [SHELF_PATH]) == [f"is missing, but {ROOT_PATH} points to it"]
    write(project, {SHELF_PATH: SHELF})
    (project / ROOT_PATH).unlink()
    assert len(errors(project, [ROOT_PATH, SHELF_PATH])) == 2


ENTRY = st.from_regex(r"[a-z\[é中][a-zA-Z:|>\] -]{0,20}[a-z]", fullmatch=True)


@given(
    st.dictionaries(st.sampled_from(["RULES", "TRAPS", "DATA_FLOW"]), st.lists(ENTRY, max_size=3)),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
    st.sampled_from(["- ", "* ", "  - ", "\t- ", "1. "]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_entries_survive_however_they_are_typed(sections, line_end, bullet, encoding):
    lines = [line for key in sections for line in (f"{key}:", *(bullet + e for e in sections[key]))]
    doc = parse_doc(line_end.join(lines).encode(encoding))
    assert (doc.sections, doc.strays) == (sections, [])


@given(st.lists(st.sampled_from(["RULES:", "- ", " ", "\n", "\n", "MUST:", "FIX:", "word", "#"])))
def test_no_text_is_dropped_from_a_malformed_doc(pieces):
    text = "RULES:\n" + "".join(pieces)
    kept = " ".join(parse_doc(text.encode()).entries("RULES"))
    assert kept.count("word") == text.count("word")
