"""The graph of titles that are watched together, its walks and its vectors."""
