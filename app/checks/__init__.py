"""Checks of a competition's own files, features and models."""
