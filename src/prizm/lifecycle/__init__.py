"""The rules: events fold into a task, and a task names its next action. Pure, no I/O."""
