"""The dashboard: shows the journals, and passes what a person decides to the runner."""
