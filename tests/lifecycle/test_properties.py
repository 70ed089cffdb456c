"""What must hold whatever happens, judged from the events and not from the machine's state."""

import random
import re
from collections import Counter

import pytest

from prizm.lifecycle import events
from prizm.lifecycle.fold import replay
from prizm.records.plan_record import plan_with_record
from prizm.records.review_report import review_report
from support.simulation import Simulation

TROUBLE = [0.05, 0.15, 0.3]


def simulations(trouble):
    return (Simulation(random.Random(seed), trouble) for seed in range(150))


class Witness:
    """Notes what evidence exists for the content as it now is."""

    def __init__(self):
        self.content = self.step = self.checked = None
        self.authorised = self.implemented = False
        self.since_edit = set()
        self.plan_reviewed = False
        self.holds = set()

    def see(self, event):
        match event:
            case events.Started(authority=authority):
                self.authorised |= authority is not None
            case events.Rebased(conflict=None) | events.Reformatted():
                self.content = event.snapshot
            case events.Prepared() | events.Observed() | events.Rebased() | events.TurnFinished():
                edited = self.take(event)
                if isinstance(event, events.TurnFinished):
                    self.finish(event, edited)
            case events.TurnStarted(step=step):
                self.step = step
            case events.Screened(refusal=None, holds=holds):
                self.since_edit.add("screened")
                self.holds = {hold.kind for hold in holds}
            case events.Checked(outcome=outcome):
                self.checked = event if outcome in ("passed", "no_tests") else None
            case events.BaseMoved():
                self.checked = None
            case events.Approved(holds=holds):
                self.since_edit |= {f"approved {hold.kind}" for hold in holds}

    def take(self, event):
        edited, self.content = event.snapshot != self.content, event.snapshot
        if edited:
            self.since_edit = set()
        if getattr(event, "documents", None):
            self.plan_reviewed = self.implemented = False
        return edited

    def finish(self, event, edited):
        answer = event.reply.answer
        if event.reply.error or event.problem or "question" in answer:
            return
        rulings = answer.get("findings", answer.get("decisions", []))
        decided = {it.get("decision") for it in rulings}
        self.implemented |= self.step == "implement"
        if self.step == "code_review" and not edited and decided <= {"rejected"}:
            self.since_edit.add("reviewed")
        # A repair for the independent reviewer needs no new round of the worker's own.
        elif self.step == "adjudicate" and "unresolved" not in decided:
            self.since_edit.add("reviewed")
            self.plan_reviewed = True
        elif self.step == "plan_review":
            self.plan_reviewed = True
        elif self.step == "retrospective":
            self.since_edit.add("remembered")

    def assert_enough_for(self, commit, quick):
        assert self.checked and self.checked.tree == commit.code
        assert self.implemented and not self.content.empty
        assert {"screened", "reviewed"} <= self.since_edit
        assert quick or (self.plan_reviewed and "remembered" in self.since_edit)
        holds = self.holds | {hold.kind for hold in self.checked.holds}
        holds |= {"no_tests"} if self.checked.outcome == "no_tests" else set()
        holds |= set() if self.authorised else {"commit"}
        assert {f"approved {kind}" for kind in holds} <= self.since_edit


@pytest.mark.parametrize("trouble", TROUBLE)
def test_nothing_lands_on_stale_or_missing_evidence(trouble):
    landed = 0
    for simulation in simulations(trouble):
        witness, commit = Witness(), None
        for event in simulation.history:
            witness.see(event)
        for event in simulation.run(400):
            commit = event if isinstance(event, events.Committed) else commit
            if isinstance(event, events.Committed | events.Landed):
                witness.assert_enough_for(commit, simulation.task.created.quick)
            landed += isinstance(event, events.Landed)
            witness.see(event)
        assert replay(simulation.history) == simulation.task
    assert landed > 20


def test_no_limit_is_passed_until_a_person_steps_in():
    reached = Counter()
    for simulation in simulations(0.3):
        task, used = simulation.task, Counter()
        limits = {"repair": 3, "turns": simulation.policy.max_turns, "in a row": 3}
        for event in simulation.run(400):
            if isinstance(event, events.TurnFinished):
                kind = event.reply.error and event.reply.error.kind
                step, answer = task.open_turn.step, event.reply.answer
                counts = not (kind or event.problem)
                used["turns"] += kind in (None, "failed")
                if step != "independent_review":
                    failed = kind == "failed" or event.problem is not None
                    used["in a row"] = 0 if counts else used["in a row"] + failed
                if step == "repair" and counts and "question" not in answer:
                    used["repair"] += task.repair.cause != "conflict"
            elif isinstance(event, events.Approved) and event.holds[0].kind == "turns":
                used["turns"] = 0
            elif isinstance(event, events.Answered):
                used["repair"] = 0
            elif isinstance(event, events.Started) and task.halt:
                used["in a row"] = 0
            for stage, review in task.reviews.items():
                rounds, responses = {"plan": (2, 2), "code": (10, 5)}[stage]
                limits |= {f"{stage} rounds": rounds, f"{stage} responses": responses}
                used[f"{stage} rounds"] = len(review.rounds)
                used[f"{stage} responses"] = len(review.responses)
            assert all(used[name] <= limit for name, limit in limits.items())
            reached.update(name for name, limit in limits.items() if used[name] == limit)
    assert len(reached) == 7, reached


@pytest.mark.parametrize("trouble", TROUBLE)
def test_an_execution_has_one_reviewer_and_none_after_a_downgrade(trouble):
    for simulation in simulations(trouble):
        task, sessions = simulation.task, {}
        for event in simulation.run(200):
            if isinstance(event, events.TurnStarted) and event.step == "independent_review":
                review = task.review(task.review_stage)
                assert review.rounds and review.downgrade is None
                if review.responses:
                    assert review.session and sessions.setdefault(review.session, review) is review


@pytest.mark.parametrize("trouble", TROUBLE[1:])
def test_the_report_only_grows_keeps_its_count_rules_and_ends_in_one_result(trouble):
    finished = 0
    for simulation in simulations(trouble):
        task, last, before = simulation.task, None, ""
        for _ in simulation.run(120):
            if (review := task.reviews.get("code")) is None:
                continue
            report = review_report(review)
            assert review is not last or report.startswith(before)
            if report != before:
                assert_counts_add_up(report)
                assert report.count("## Final Result") == review.finished
                finished += review.finished
            last, before = review, report
        assert plan_with_record(task).count("## Independent Plan Review") <= 1
    assert finished > 100


def assert_counts_add_up(report):
    sections = [
        (part.partition("\n")[0], dict(re.findall(r"^- (.+?): (.*)$", part, re.MULTILINE)))
        for part in re.split(r"^#+ ", report, flags=re.MULTILINE)
    ]
    accepted = adjudications = 0
    for position, (heading, fields) in enumerate(sections):
        if "Round" in heading:
            decided = [int(fields[name]) for name in ("Accepted", "Rejected", "Unresolved")]
            total = int(fields.get("Findings") or fields["Corrections"])
            assert sum(decided) == total
            assert (fields.get("Result") == "NO_CORRECTION_NEEDED") <= (total == 0)
            accepted += decided[0]
            adjudications += total * (fields.get("Result") == "CORRECTION_NEEDED")
        elif heading == "Final Result":
            assert position == len(sections) - 1
            assert int(fields["Accepted Findings"]) == accepted
            open_findings = int(fields["Unresolved Findings"]) + accepted
            assert (fields["Verdict"] == "PASS") == (open_findings == int(fields["Fixed Findings"]))
    assert report.count("## Independent Adjudication") == adjudications
