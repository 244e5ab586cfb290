"""Assemble a report's page from sections, charts and tables."""
