"""Starting, watching and ending other programs."""

# Set to a random value for each job, and inherited by all that the job starts.
MARKER_VARIABLE = "PRIZM_JOB"
