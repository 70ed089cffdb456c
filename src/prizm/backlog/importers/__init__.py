"""Other tools' backlogs. One module reads each format into the `Source` that the rest work on."""
