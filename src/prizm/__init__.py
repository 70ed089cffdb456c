"""Prizm takes a requirement to a tested commit, with the rules enforced in code."""
