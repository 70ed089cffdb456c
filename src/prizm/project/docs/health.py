"""Everything that code can tell about a project's docs."""

from msgspec import Struct

from prizm.project.docs.freshness import stale_docs, undocumented
from prizm.project.docs.locations import all_docs
from prizm.project.docs.validation import Problem, problems
from prizm.repo.repository import Repository


class Health(Struct, frozen=True):
    docs: list[str]
    problems: list[Problem]
    # Doc to the files that have changed under it.
    stale: dict[str, list[str]]
    # Modules that have no doc.
    missing: list[str]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.error]


def examine(repo: Repository) -> Health:
    root = repo.checkout
    docs = all_docs(root)
    return Health(docs, problems(root, docs), stale_docs(repo), undocumented(root))
