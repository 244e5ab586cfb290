"""Cache, atomic files, worker processes and progress."""
