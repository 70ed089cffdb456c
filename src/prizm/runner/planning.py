"""Has the agent draft tasks. Only Prizm writes them to a list, once a person has accepted them."""

from typing import Any

import msgspec
from msgspec import Struct

from prizm.backlog import graph
from prizm.backlog.appending import Entry, append_tasks
from prizm.backlog.lists import ListedTask, default_path, load_list
from prizm.backlog.proposals import PROPOSALS, App, PlanKind, Proposal
from prizm.errors import PrizmError
from prizm.files import write_atomically
from prizm.lifecycle.answers import schema_of, without_nulls
from prizm.lifecycle.replies import Brief, Kind
from prizm.project.brief import BRIEF, founding_files
from prizm.project.docs import docs_map
from prizm.prompts import render
from prizm.records.store import Store
from prizm.repo.repository import Repository
from prizm.runner.errand import Errand, Refused, Session, run_errand
from prizm.runner.run import Run
from prizm.text import one_line

MAX_TASKS_SHOWN = 150


class Exchange(Struct, frozen=True):
    agent: str
    user: str


class Draft(Struct):
    """Kept between commands, so that no paid turn is lost while a person thinks."""

    request: str = ""
    exchanges: list[Exchange] = []
    session: Session = msgspec.field(default_factory=Session)
    # The agent's last word is one of these two.
    question: str = ""
    proposal: Any = None

    def reply(self, text: str) -> None:
        said = self.question or msgspec.json.encode(self.proposal).decode()
        self.exchanges.append(Exchange(said, text))


class Planner:
    def __init__(self, repo: Repository, kind: PlanKind) -> None:
        self.repo = repo
        self.kind = kind
        self.list_kind: Kind = "feature" if kind == "app" else kind
        self.path = default_path(repo.checkout, self.list_kind)
        self.draft_file = repo.records / "drafts" / f"{kind}.json"
        self.listed = load_list(self.path, self.list_kind).tasks if self.path.exists() else []
        # Before any turn is paid for, since nothing can be added to a list that is broken.
        graph.validate(self.listed)

    def saved_draft(self) -> Draft:
        if not self.draft_file.exists():
            remedy = f'run `prizm plan {self.kind} "what you want"`.'
            raise PrizmError(f"No {self.kind} plan is waiting.", remedy=remedy)
        return msgspec.json.decode(self.draft_file.read_bytes(), type=Draft)

    def instructions(self, draft: Draft, *, here: bool) -> str:
        finished_first = sorted(self.listed, key=lambda task: task.status != "completed")
        schema = schema_of(PROPOSALS[self.kind], may_ask=False)
        return render(
            "backlog",
            kind=self.kind,
            draft=draft,
            schema=msgspec.json.encode(schema).decode() if here else "",
            listed=finished_first[-MAX_TASKS_SHOWN:],
            more_in=self.list_name if len(self.listed) > MAX_TASKS_SHOWN else "",
            brief=BRIEF if (self.repo.checkout / BRIEF).exists() else "",
            docs_map=docs_map(self.repo.checkout),
        )

    @property
    def list_name(self) -> str:
        return str(self.path.relative_to(self.repo.checkout))

    def ask_agent(self, run: Run, draft: Draft) -> None:
        reply = draft.exchanges[-1].user if draft.exchanges else ""
        errand = Errand(
            name=f"plan-{self.kind}",
            step="backlog",
            brief=Brief("plan", self.list_kind, one_line(draft.request, 72), draft.request),
            schema=schema_of(PROPOSALS[self.kind], may_ask=True),
            prompt=self.instructions(draft, here=False),
            follow_up=reply and f"The user says:\n{reply}\n\nAnswer with the whole plan.",
            input={"kind": self.kind},
        )
        run_errand(run, errand, draft.session, lambda answer, _: self.take(draft, answer))

    def take(self, draft: Draft, answer: Any) -> None:
        """Keep the answer as the draft, or raise `Refused`."""
        answer = without_nulls(answer)
        question = answer.get("question") if isinstance(answer, dict) else None
        if isinstance(question, str) and question.strip():
            draft.question, draft.proposal = question.strip(), None
        else:
            self.preview(answer)
            draft.question, draft.proposal = "", answer
        write_atomically(self.draft_file, msgspec.json.encode(draft))

    def preview(self, answer: Any) -> tuple[Proposal, list[Entry]]:
        try:
            proposal: Proposal = msgspec.convert(answer, PROPOSALS[self.kind])
            self._other_files(proposal)
            return proposal, self._append(proposal, dry_run=True)
        except (ValueError, msgspec.ValidationError) as fault:
            raise Refused(str(fault)) from None
        except PrizmError as fault:
            raise Refused(fault.cause) from None

    def accept(self, proposal: Proposal) -> tuple[list[Entry], list[str]]:
        """Returns the tasks as written, and the other files."""
        files = self._other_files(proposal)
        for name, text in files.items():
            write_atomically(self.repo.checkout / name, text.encode())
        added = self._append(proposal, dry_run=False)
        self.draft_file.unlink(missing_ok=True)
        return added, list(files)

    def _other_files(self, proposal: Proposal) -> dict[str, str]:
        if not isinstance(proposal, App):
            return {}
        return founding_files(
            self.repo.checkout,
            language=proposal.language,
            ideas=proposal.brief,
            rules=proposal.rules,
            decisions=proposal.decisions,
        )

    def _append(self, proposal: Proposal, *, dry_run: bool) -> list[Entry]:
        def entries(listed: list[ListedTask]) -> list[Entry]:
            _refuse_repeats(proposal, listed)
            return [task.entry() for task in proposal.tasks]

        return append_tasks(
            self.path,
            self.list_kind,
            entries,
            project_name=self.repo.checkout.name,
            taken_ids=Store(self.repo).ids(),
            dry_run=dry_run,
        )


def _refuse_repeats(proposal: Proposal, listed: list[ListedTask]) -> None:
    ids = {task.id.casefold() for task in listed}
    titles = {task.title.casefold(): task.id for task in listed if task.status != "completed"}
    for task in proposal.tasks:
        # A dependency on such an id could mean either task.
        if task.id.casefold() in ids:
            raise PrizmError(f"{task.id} is the id of a listed task.", remedy="plan again.")
        title = one_line(task.title)
        if (other := titles.setdefault(title.casefold(), task.id)) != task.id:
            raise PrizmError(f"`{title}` is already the title of {other}.", remedy="plan again.")
