"""The fault campaign: one seeded fault in a list run, and what must hold after it."""
