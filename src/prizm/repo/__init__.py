"""Everything that Prizm does with git."""
