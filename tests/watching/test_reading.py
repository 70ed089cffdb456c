"""Patches, transcripts, the graph and the estimate."""

import subprocess
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from prizm.backlog.estimate import seconds_left
from prizm.backlog.lists import ListedTask
from prizm.records import transcript
from prizm.web import graph, patches

# Content that looks like a patch's own lines.
LINES = st.lists(st.sampled_from(["a", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\", "diff --git "]))


@settings(max_examples=40)
@given(old=LINES, new=LINES)
def test_each_line_of_a_patch_has_its_number_in_the_file(tmp_path, env, old, new):
    for name, lines in (("old", old), ("new", new)):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    argv = ["git", "diff", "--no-index", "--unified=1", "old", "new"]

    patch = patches.parse(subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True).stdout)

    assert sum(file.added - file.removed for file in patch.files) == len(new) - len(old)
    for line in patch.lines:
        assert line.old is None or old[line.old - 1] == line.text[1:]
        assert line.new is None or new[line.new - 1] == line.text[1:]


@given(st.lists(st.sampled_from([b"\n", b"x", b"y" * 20, b"\xff", b'{"text":"a"}\n', b"{"])))
def test_a_transcript_s_pages_add_up_to_all_of_it(tmp_path, monkeypatch, pieces):
    monkeypatch.setattr(transcript, "PAGE_BYTES", 16)
    path = tmp_path / "stdout"
    path.write_bytes(b"".join(pieces))

    pages = [transcript.read_page(path, n + 1) for n in range(transcript.page_count(path))]

    assert b"".join(pages) == path.read_bytes()
    shown = "".join(entry.text for page in pages for entry in transcript.entries(page))
    assert shown.count("y") == path.read_bytes().count(b"y")


@given(st.sets(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_tasks_never_overlap_and_stand_right_of_what_they_need(pairs):
    edges = [(str(a), str(b)) for a, b in pairs if a > b]
    names = {name for edge in edges for name in edge}
    overview = SimpleNamespace(
        groups={"waiting": [SimpleNamespace(id=name) for name in sorted(names)]},
        dependencies={name: [b for a, b in edges if a == name] for name in names},
        dependents={name: [a for a, b in edges if b == name] for name in names},
    )

    drawing = graph.draw(overview, None)

    assert len(set(drawing.corners.values())) == len(names)
    assert len(drawing.paths) == len(edges)
    assert all(drawing.corners[a][0] > drawing.corners[b][0] for a, b in edges)


def test_the_estimate_is_the_shared_work_or_the_longest_chain():
    apart = [ListedTask(id=name, title=name, size=1) for name in "abcd"]
    assert seconds_left(apart, {}, pace=60, jobs=2) == 120

    apart[1].dependencies, apart[2].dependencies = ("a",), ("b",)
    assert seconds_left(apart, {"a": 20}, pace=60, jobs=4) == 160
