"""The reports' sections, one topic a module."""
