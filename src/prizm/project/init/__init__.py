"""Sets a project up for Prizm, and takes the set-up away again."""
