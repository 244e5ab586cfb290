"""Load users' own files, and store the ideas of their notebooks as source."""
