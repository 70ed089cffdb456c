"""A run on several machines: Temporal hands the work out, and a git remote carries it."""
