"""Feature builders, one a file."""
