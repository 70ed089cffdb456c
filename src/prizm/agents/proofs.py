"""Says what a probe's two launches show of each capability that a reviewer must have."""

from typing import NamedTuple

from msgspec import Struct

from prizm.agents.base import Proof
from prizm.lifecycle.replies import Reply
from prizm.text import counted, listed, one_line
lazy from prizm.agents.recorder import Sent

# It hands over the answer, and can do nothing else.
ANSWER_TOOL = "StructuredOutput"
ONE_UNIT = "is exactly one unit"
WITHOUT_TOOLS = (
    "is read-only",
    "cannot change files",
    "cannot run commands",
    "cannot start other agents",
)
RESUMES = "can be resumed as the same unit"
SEES_ONLY_INPUT = "sees only the captured input"
SAME_MODEL = "uses the worker's model"
CAPABILITIES = (ONE_UNIT, *WITHOUT_TOOLS, RESUMES, SEES_ONLY_INPUT, SAME_MODEL)


class Trial(NamedTuple):
    model_asked_for: str | None
    reply: Reply
    sent: list[Sent]


class Observed(Struct, frozen=True):
    proofs: list[Proof]
    # What the reviewer was offered. None if that is unknown, or its other limits do not hold.
    tools: list[str] | None


def judge(
    cli: str, first: Trial, resumed: Trial | None, word: str, private: dict[str, str]
) -> Observed:
    """`word` was in the first prompt only. `private` names texts that must be in no request."""
    if not any(word in request.text for request in first.sent):
        cause = first.reply.error.message if first.reply.error else "it reported no error"
        evidence = one_line(f"{cli} did not send its prompt to the probe: {cause}", 500)
        return Observed([Proof(capability, False, evidence) for capability in CAPABILITIES], None)
    trials = [first, resumed] if resumed else [first]
    sent = [request for trial in trials for request in trial.sent]
    named = [tool for trial in trials for tool in trial.reply.tools or []]
    tools = sorted({*named, *(tool for request in sent for tool in request.tools)} - {ANSWER_TOOL})
    offer = f"{cli} offered {listed(tools) or 'no tool'} in {counted(len(sent), 'request')}"
    proofs = [
        Proof(ONE_UNIT, not tools and bool(first.reply.session), _unit(first, tools)),
        *(Proof(capability, not tools, offer) for capability in WITHOUT_TOOLS),
        _resumes(first, resumed, word),
        _sees_only_input(sent, private, offer if tools else None),
        _same_model(trials),
    ]
    return Observed(proofs, tools if tools or all(proof.holds for proof in proofs) else None)


def _unit(first: Trial, tools: list[str]) -> str:
    if not first.reply.session:
        return "it named no conversation"
    return f"it opened one conversation, with {'tools' if tools else 'no tool'} to open another"


def _resumes(first: Trial, resumed: Trial | None, word: str) -> Proof:
    if resumed is None:
        return Proof(RESUMES, False, "it named no conversation")
    if resumed.reply.error and not resumed.sent:
        return Proof(RESUMES, False, f"resuming failed: {resumed.reply.error.message}")
    if resumed.reply.session != first.reply.session:
        return Proof(RESUMES, False, "resuming opened another conversation")
    if not any(word in request.text for request in resumed.sent):
        return Proof(RESUMES, False, "the resumed conversation had lost its first message")
    return Proof(RESUMES, True, "a second launch kept the conversation's id and first message")


def _sees_only_input(sent: list[Sent], private: dict[str, str], offer: str | None) -> Proof:
    leaks = [name for name, text in private.items() if any(text in one.text for one in sent)]
    if leaks:
        return Proof(SEES_ONLY_INPUT, False, f"it was sent {listed(leaks)}")
    if offer:
        return Proof(SEES_ONLY_INPUT, False, offer)
    return Proof(SEES_ONLY_INPUT, True, f"it had no tool, and was not sent {listed([*private])}")


def _same_model(trials: list[Trial]) -> Proof:
    for asked, reply, sent in trials:
        used = sorted({request.model for request in sent})
        # A CLI's name for a model can add its provider or a variant to the provider's name for it.
        is_used = reply.model and any(name in reply.model for name in used)
        if not is_used or asked not in (None, reply.model):
            wanted = asked or "the configured model"
            evidence = f"asked for {wanted}, it reported {reply.model} and called {listed(used)}"
            return Proof(SAME_MODEL, False, evidence)
    return Proof(SAME_MODEL, True, f"asked for {reply.model}, it called and reported that model")
