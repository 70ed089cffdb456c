"""What travels between machines: a commit that holds a task's journal, on top of its work."""

import json
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from prizm.cluster.remote import Remote
from prizm.cluster.withholding import Censor
from prizm.gates.checks import Checks
from prizm.gates.results import Check, Result
from prizm.lifecycle.events import AnyEvent, Checked, Created, Snapshot
from prizm.lifecycle.fold import replay
from prizm.lifecycle.task import Task
from prizm.project.config import AgentName, Config
from prizm.repo import trees
from prizm.runner.local_docs import DocEdit

FILE_NAME = "parcel.json"
# The names of the activities: a worker's, and the coordinator's.
TRIP, REPORT = "trip", "report"
# `lost` is the coordinator's word for a trip from which no word came.
Outcome = Literal["done", "left", "superseded", "failed", "lost"]


class Terms(Struct, frozen=True):
    """What a run lays down for every worker."""

    run: str
    coordinator: str
    agent: AgentName | None
    config: Config


class Entry(Struct, frozen=True):
    """A queue entry to be checked. Its fields have names that redaction leaves alone."""

    # The branch's tip, the tree that the change sits on, and the result.
    commit: str
    base: str
    tree: str


class Pass(Struct, frozen=True):
    """Spares another machine a run of the suite on this tree."""

    tree: str
    result: Result


class Contents(Struct, frozen=True):
    events: list[AnyEvent]
    # The coordinator's Prizm docs by name, where git does not track them.
    docs: list[tuple[str, str]] | None = None
    doc_edits: list[DocEdit] = []
    passes: list[Pass] = []
    entry: Entry | None = None
    checked: Checked | None = None
    # The cause and remedy of an error that kept the entry from being checked.
    problem: tuple[str, str] | None = None


class Parcel(Struct, frozen=True):
    # The id of the activity that may work on it.
    trip: str
    terms: Terms
    contents: Contents


def parcel_name(task: Task) -> str:
    return f"{task.id}-{task.created.uid}"


def passes_of(checks: Checks, *codes: str) -> list[Pass]:
    test = Check("test", checks.test_command or "")
    known = ((code, checks.known(code, test)) for code in codes)
    return [Pass(code, result) for code, result in known if result and not result.red]


def learn_passes(checks: Checks, contents: Contents) -> None:
    for each in contents.passes:
        checks.learn(each.tree, each.result)


class Courier:
    """Sends and receives one task's parcels. Each replaces just the one that was last seen."""

    def __init__(self, remote: Remote, name: str) -> None:
        self.remote = remote
        self.repo = remote.repo
        self.name = name
        self.censor = Censor(self.repo)
        self.head: str | None = None
        # That of the parcel that was last received.
        self.snapshot: Snapshot | None = None
        self._carried: set[tuple[str, str]] = set()

    def receive(self) -> Parcel | None:
        head = self.remote.fetch(self.name)
        if head is None:
            self._carried.clear()
        self.head, path = head, f"{head}:{FILE_NAME}"
        try:
            content = trees.read_blobs(self.repo, [path]).get(path, b"") if head else b""
            parcel = msgspec.json.decode(content, type=Parcel)
        except msgspec.DecodeError:
            return None  # There is none, or another version of Prizm left it.
        self.censor.trust(parcel.contents)
        snapshot = self.snapshot = replay(parcel.contents.events).snapshot
        assert snapshot
        # No commit holds the code's tree, so it is made here.
        self.censor.trees |= {snapshot.tree, trees.code_of(self.repo, snapshot.tree)}
        self._carried.add((snapshot.base, snapshot.tree))
        return parcel

    def send(self, parcel: Parcel, task: Task) -> None:
        """Raises `Superseded`. The task's work must have passed the censor."""
        repo, snapshot, entry = self.repo, task.snapshot, parcel.contents.entry
        assert snapshot and (task.open_turn or snapshot.tree in self.censor.trees)
        parcel = replace(parcel, contents=self._clean(parcel.contents, snapshot.base))
        work = {(snapshot.base, snapshot.tree)}
        work |= {(entry.commit, entry.base), (entry.commit, entry.tree)} if entry else set()
        # Not the task's branch, whose history may hold what was withheld.
        parents = [self.head] if self.head else []
        for base, tree in work - self._carried:
            parents.append(trees.commit_tree(repo, tree, [base], f"Unfinished work of {task.id}"))
        text = json.dumps(msgspec.to_builtins(parcel), ensure_ascii=False)
        blob = trees.write_blob(repo, text.encode(errors="replace"))
        holder = repo.git("mktree", stdin=f"100644 blob {blob}\t{FILE_NAME}\n")
        commit = trees.commit_tree(repo, holder, parents, f"Journal of {task.id}")
        self.remote.swap(self.name, self.head, commit)
        self.head = commit
        self._carried |= work

    def _clean(self, contents: Contents, base: str) -> Contents:
        created, *rest = contents.events
        assert isinstance(created, Created)
        # A journal keeps the title as it is, to know its task by.
        brief = replace(created.brief, title=self.censor.clean(created.brief.title, base))
        events = [replace(created, brief=brief), *rest]
        return self.censor.clean(replace(contents, events=events), base)
