"""One short template per step."""
