"""Find builders, call them, and keep their features in the cache."""
