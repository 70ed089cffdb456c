"""Runs Prizm and its peers on the same scripted work."""
