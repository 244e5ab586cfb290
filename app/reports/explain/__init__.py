"""Explain one prediction."""
