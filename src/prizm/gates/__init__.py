"""The checks and guards that a change must pass."""
