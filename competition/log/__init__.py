"""A log of events, from its files to the history that a builder sees."""
