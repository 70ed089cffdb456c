"""What Prizm knows of the user's project: configuration, stack and Prizm docs."""
