"""Feeds the state machine random events, likely and unlikely, with no process or repository."""

from itertools import count

from msgspec.structs import replace

from prizm.lifecycle import events
from prizm.lifecycle.documents import Documents
from prizm.lifecycle.events import Authority, Hold, Policy, Repair, Snapshot
from prizm.lifecycle.fold import apply, replay
from prizm.lifecycle.replies import Brief, Failure, Reply, Usage
from prizm.lifecycle.rules import Ask, Do, IllegalEvent, admit, next_action
from prizm.lifecycle.validity import answer_problem

STEPS = [
    "plan",
    "plan_review",
    "independent_review",
    "adjudicate",
    "implement",
    "code_review",
    "repair",
    "retrospective",
]
PERSON = Authority("approve", "someone")


class Simulation:
    """`trouble` is how often something other than the clean path happens."""

    def __init__(self, rng, trouble):
        self.rng, self.trouble, self.names = rng, trouble, count(1)
        brief = Brief("T-001", "feature", "A task", "A task")
        created = events.Created(1, "u", brief, rng.random() < 0.2, "worktree", "main", "b", "a")
        self.history = [replace(created, seq=1)]
        self.task = replay(self.history)
        self.policy = Policy(max_turns=rng.choice([8, 40, 200]))
        self.record(self.started())

    def run(self, length):
        """Yields each admitted event before it is applied."""
        for _ in range(length):
            if self.task.cleaned_up:
                return
            action = next_action(self.task)
            if self.chance(0.3):
                action = self.rng.choice([*Do, *map(Ask, STEPS)])
            event = self.result_of(action)
            try:
                admit(self.task, event)
            except IllegalEvent:
                continue
            yield event
            self.record(event)

    def record(self, event):
        event = replace(event, seq=self.task.seq + 1)
        self.history.append(event)
        apply(self.task, event)

    def chance(self, weight=1.0):
        return self.rng.random() < self.trouble * weight

    def name(self):
        return f"n{next(self.names)}"

    def started(self):
        authority = None if self.chance() else Authority("flag", "someone")
        return events.Started("agent", "account", self.policy, authority)

    def snapshot(self, edited=False, moved=False):
        now = self.task.snapshot or Snapshot("base", "base", "base", True)
        if edited or moved:
            code = self.name()
            return Snapshot(self.name() if moved else now.base, code, code, now.empty and moved)
        return now

    def documents(self):
        return Documents(f"## Acceptance Criteria\n- {self.name()}\n", "- [ ] Do it\n")

    def result_of(self, action):
        task, rng = self.task, self.rng
        refusal = Repair("gate", "refused") if self.chance(0.5) else None
        holds = [Hold("guard", "a guarded file")] * self.chance(0.5)
        match action:
            case events.Halted():
                return action
            case Ask("independent_review") if self.chance(0.1):
                return events.Downgraded("too large")
            case Ask(step):
                return events.TurnStarted(task.launches + 1, step)
            case Do.NOTHING:
                waiting = task.halt.holds if task.halt else holds
                approval = events.Approved(waiting, PERSON)
                return rng.choice([self.started(), approval, events.Answered("a hint")])
            case Do.PREPARE:
                return events.Prepared(self.snapshot())
            case Do.FINISH_TURN:
                return self.finished_turn(task.open_turn.step if task.open_turn else "plan")
            case Do.SYNC:
                return events.Synced()
            case Do.PROVE_REVIEWER:
                return events.Downgraded("closed") if self.chance(0.3) else events.GateOpened([])
            case Do.SCREEN:
                return events.Screened(refusal, holds)
            case Do.CHECK if self.chance(0.5):
                conflict = Repair("conflict", "both") if self.chance() else None
                return events.Rebased(self.snapshot(moved=True), conflict)
            case Do.CHECK:
                bad = ["failed", "failed", "refused", "no_tests", "base_failed", "blocked"]
                outcome = rng.choice(bad) if self.chance(1.5) else "passed"
                return events.Checked(self.snapshot().code, [], outcome, holds=holds)
            case Do.COMMIT if self.chance(0.5):
                return events.Reformatted(self.snapshot(edited=True), ["a"])
            case Do.COMMIT | Do.FAST_FORWARD if self.chance(0.5):
                return events.BaseMoved()
            case Do.COMMIT if not self.chance():
                tree = self.name() if self.chance() else self.snapshot().code
                return events.Committed(self.name(), tree, [], "message")
            case Do.OBSERVE | Do.COMMIT:
                documents = self.documents() if task.plan and self.chance(0.3) else None
                return events.Observed(self.snapshot(edited=self.chance()), documents)
            case Do.FAST_FORWARD:
                return events.Landed()
        return events.CleanedUp()

    def finished_turn(self, step):
        task, rng = self.task, self.rng
        answer, edits = self.answer(step)
        edits = edits != self.chance(0.2) and step != "retrospective"
        on_plan = task.stage == "plan"
        documents = self.documents() if edits and on_plan else None
        snapshot = self.snapshot(edited=edits and not on_plan)
        session = "worker"
        if step == "independent_review":
            session = task.review(task.review_stage).session or self.name()
        reply = Reply(session=session, model="m", tools=[], answer=answer, usage=Usage(1, 1, 0.01))
        if self.chance(3 if task.failed_attempts else 0.5):
            kind = rng.choice(["rate_limit", "auth", "session_lost", "failed", "interrupted"])
            flaws = [{"error": Failure(kind)}, {"session": self.name()}, {"model": "other"}]
            flaws += [{"tools": ["Read"]}, {"answer": {"odd": 1}}, {"answer": {"question": "?"}}]
            reply = replace(reply, **rng.choice(flaws))
        problem = None
        if task.open_turn and not reply.error:
            left = documents or task.documents
            problem = answer_problem(task, step, reply.answer, snapshot, left)
        return events.TurnFinished(reply, snapshot, documents, problem)

    def answer(self, step):
        """A well-formed answer, and whether an honest agent would have edited with it."""
        rng, some = self.rng, range(self.rng.randint(1, 3) * self.chance(3))
        said = {"target": "t", "problem": "p", "evidence": "e"}

        def decision():
            return rng.choices(["accepted", "rejected", "unresolved"], [12, 4, 1])[0]

        if step == "plan_review":
            severities = ["BLOCKER", "SHOULD_FIX", "OPTIONAL"]
            found = [
                {"severity": rng.choice(severities), "problem": "p", "fixed": rng.random() < 0.8}
                for _ in some
            ]
            return {"findings": found}, any(it["fixed"] for it in found)
        if step == "independent_review":
            result = "REVIEW_BLOCKED" if self.chance(0.5) else "CORRECTION_NEEDED"
            found = [{**said, "correction": "c"} for _ in some]
            return {
                "result": result if found else "NO_CORRECTION_NEEDED",
                "corrections": found,
            }, False
        if step == "code_review":
            decided = [{**said, "decision": decision()} for _ in some]
            answer = {"findings": decided}
        elif step == "adjudicate":
            opinion = self.task.review(self.task.review_stage).last_opinion
            decided = [{"decision": decision(), "evidence": "e"} for _ in opinion.corrections]
            answer = {"decisions": decided, "verification": "v"}
        else:
            return {"summary": "s"}, True
        return answer, any(it["decision"] == "accepted" for it in decided)
