"""Turn cells into times, durations, numbers and codes."""
