"""Task lists: reading them, ordering their tasks and writing statuses back."""
