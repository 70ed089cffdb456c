"""Prizm docs: the project's memory of its rules, traps and decisions."""

from prizm.project.docs.advice import Guidance, guidance
from prizm.project.docs.locations import docs_folder, docs_map
from prizm.project.docs.validation import Problem, problems

__all__ = ["Guidance", "Problem", "docs_folder", "docs_map", "guidance", "problems"]
