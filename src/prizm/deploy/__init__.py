"""Puts a checked commit on a host. The lifecycle never starts this."""
