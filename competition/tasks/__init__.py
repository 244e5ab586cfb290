"""The tasks on a log: their rows, targets and splits."""
