"""Flaky tests, failures that the base has too, suites that disturb each other, and proofs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from prizm.errors import Stopped
from prizm.gates.traffic import Traffic
from support.project import wait_until

UNITTEST = "python3 -m unittest"
SOURCE = {"app.py": "VALUE = 1\n"}
EDIT = {"app.py": "VALUE = 2\n"}


def case(**bodies):
    tests = "".join(
        f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items()
    )
    return f"import os, time, unittest\nimport app\nclass Case(unittest.TestCase):\n{tests}"


def fails_on(court, *runs, when="True"):
    """A test's body that fails on these of its runs, counted from 1 where `when` holds."""
    counter = court.project.tmp / "counter"
    count = f"open('{counter}', 'a').write('.') and os.path.getsize('{counter}')"
    return f"assert not ({when} and {count} in {runs})"


def test_an_existing_flaky_test_is_recorded_and_buys_no_repair(court):
    flaky = fails_on(court, 1, when="app.VALUE == 2")
    court.start(UNITTEST, SOURCE | {"test_a.py": case(flaky=flaky, sound="pass")})

    checked = court.judge(EDIT)

    assert (checked.outcome, checked.runs[0].flaky) == ("passed", ["test_a.Case.test_flaky"])
    assert (checked.runs[0].counts, court.checks.traffic.capacity) == ("2 passed", 4)


@pytest.mark.parametrize("command", [UNITTEST, f"{UNITTEST} --quiet"])
def test_a_flaky_test_that_the_change_adds_is_refused_and_stays_refused(court, command):
    court.start(command, SOURCE | {"test_a.py": case(sound="pass")})
    edits = {"test_b.py": case(flaky=fails_on(court, 1))}

    for _ in range(2):
        checked = court.judge(edits)
        assert checked.outcome == "refused"
        assert "adds flaky tests" in checked.detail
        assert "test_b.Case.test_flaky" in checked.detail


def test_asking_again_until_a_new_test_passes_does_not_land_it(court):
    court.start(UNITTEST, SOURCE | {"test_a.py": case(sound="pass")})
    edits = {"test_b.py": case(flaky=fails_on(court, 1, 2))}

    assert [court.judge(edits).outcome for _ in range(2)] == ["failed", "refused"]


def test_a_real_failure_is_confirmed_by_running_it_alone(court):
    log = court.project.tmp / "others"
    other = f"open('{log}', 'a').write('.')"
    court.start(UNITTEST, SOURCE | {"test_a.py": case(value="assert app.VALUE == 1", other=other)})

    checked = court.judge(EDIT)

    assert (checked.outcome, log.read_text()) == ("failed", "..")
    assert "failed: test_a.Case.test_value" in checked.detail
    assert "... ok" not in checked.detail


def test_a_test_that_an_earlier_one_breaks_is_no_flake(court):
    court.start(UNITTEST, SOURCE | {"test_b.py": case(value="assert app.VALUE == 1")})

    assert court.judge({"test_a.py": case(meddles="app.VALUE = 2")}).outcome == "failed"


def test_a_check_without_named_tests_is_rerun_whole_and_never_the_bases(court):
    mark = court.project.tmp / "mark"
    court.start(f"test ! -e red && {{ test ! -e new || ! mkdir {mark}; }}", {"red": ""})

    assert court.judge({"other": ""}).outcome == "failed"
    checked = court.judge({"red": None, "new": ""})
    assert (checked.outcome, checked.runs[0].flaky) == ("passed", ["test"])


def test_a_failure_is_the_bases_only_if_the_same_tests_fail_there(court):
    tests = case(broken="assert False", value="assert app.VALUE == 1")
    court.start(UNITTEST, SOURCE | {"test_a.py": tests})

    inherited = court.judge({"notes.txt": ""})
    assert inherited.outcome == "base_failed"
    assert inherited.detail.startswith("These fail on the base too: test_a.Case.test_broken.")
    assert court.judge({"notes.txt": ""}, kind="bugfix").outcome == "failed"
    assert court.judge(EDIT).outcome == "failed"


def test_a_file_that_does_not_load_is_the_bases_only_for_the_same_reason(court):
    court.start(UNITTEST, SOURCE | {"test_a.py": "from app import missing\n"})

    assert court.judge(EDIT).outcome == "base_failed"
    assert court.judge({"app.py": "missing = 1 / 0\n"}).outcome == "failed"


def test_a_base_that_has_turned_red_since_its_pass_is_not_blamed_on_the_change(court):
    outage = court.project.tmp / "outage"
    court.start(UNITTEST, SOURCE | {"test_a.py": case(up=f"assert not os.path.exists('{outage}')")})
    outage.touch()

    assert court.judge(EDIT).outcome == "base_failed"


def test_a_command_that_cannot_run_is_blamed_rightly_where_the_base_was_never_checked(court):
    court.start("./check", {"check": "#!/bin/sh\n"}, check_base=False)
    assert court.judge({"check": None}).outcome == "failed"

    court.start("no-such-program", SOURCE, check_base=False)
    assert court.judge(EDIT).outcome == "blocked"


def test_suites_that_disturb_each_other_blame_no_task_and_then_take_turns(court):
    port, clash = court.project.tmp / "port", court.project.tmp / "clash"
    # The first to come holds the port until the other has failed to get it.
    holds = (
        f"try: os.mkdir('{port}')\n        except OSError: open('{clash}', 'w'); raise\n"
        f"        while not os.path.exists('{clash}'): time.sleep(0.01)\n        os.rmdir('{port}')"
    )
    court.start(UNITTEST, SOURCE | {"test_a.py": case(sound="pass")}, timeout=120)

    with ThreadPoolExecutor() as pool:
        both = list(pool.map(court.judge, [{f"test_{it}.py": case(port=holds)} for it in "bc"]))

    assert [checked.outcome for checked in both] == ["passed", "passed"]
    assert "Failed beside another suite" in "".join(both[0].gates + both[1].gates)
    assert court.checks.traffic.capacity == 1
    assert len(court.notices) == 1


def test_a_run_alone_waits_for_the_others_and_is_not_overtaken():
    traffic, order, asked = Traffic(4), [], {}

    def run(name, alone):
        with traffic.enter(lambda: asked.update({name: True}), alone=alone) as mine:
            order.append(name)
        order.append(mine.crowded)

    threads = [threading.Thread(target=run, args=it) for it in (("alone", True), ("later", False))]
    with traffic.enter(lambda: False):
        for number, thread in enumerate(threads, 1):
            thread.start()
            wait_until(lambda: len(asked) == number)  # noqa: B023
        with pytest.raises(Stopped), traffic.enter(lambda: True):
            order.append("stopped")
        assert order == []
    for thread in threads:
        thread.join()

    assert [each for each in order if each] == ["alone", "later"]


def test_a_red_base_that_turns_green_proves_a_fix(court):
    court.start(UNITTEST, SOURCE | {"test_a.py": case(value="assert app.VALUE == 2")})

    checked = court.judge(EDIT, kind="bugfix")
    assert (checked.outcome, checked.holds) == ("passed", [])
    assert "test_value fails twice on the old code" in checked.gates[0]
    of_the_test = court.judge({"test_a.py": ("2", "1")}, kind="bugfix", declares=["test_a.py"])
    assert (of_the_test.outcome, of_the_test.holds) == ("passed", [])


def test_a_flake_on_the_old_code_proves_nothing_and_a_person_then_decides(court):
    court.start(UNITTEST, SOURCE | {"test_a.py": case(sound="pass")})
    edits = EDIT | {"test_b.py": case(bug=fails_on(court, 1, when="app.VALUE == 1"))}

    first = court.judge(edits, kind="bugfix")
    second = court.judge(edits, kind="bugfix", earlier=[first])

    assert (first.outcome, second.outcome) == ("refused", "passed")
    assert [hold.kind for hold in second.holds] == ["proof"]


def test_a_base_without_tests_proves_nothing_by_failing_to_run(court):
    court.start(f"{UNITTEST} discover -s tests", SOURCE)

    checked = court.judge(EDIT | {"tests/test_a.py": case(sound="pass")}, kind="bugfix")

    assert checked.outcome == "refused"


def test_a_timeout_on_the_old_code_must_repeat_to_prove_a_fix(court):
    hangs_once = (
        f"test ! -e tests/bug || test -e fix || ! mkdir {court.project.tmp}/hung || sleep 99"
    )
    court.start(hangs_once, SOURCE, timeout=2)

    assert court.judge({"tests/bug": "", "fix": ""}, kind="bugfix").outcome == "refused"
