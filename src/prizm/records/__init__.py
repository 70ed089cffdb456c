"""Each task's journal, and everything that is rendered from it."""
