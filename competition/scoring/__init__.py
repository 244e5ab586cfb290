"""Metrics, the objectives that models minimise for them, and the choice of metric."""
