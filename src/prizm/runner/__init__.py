"""Performs the actions that the lifecycle names."""
