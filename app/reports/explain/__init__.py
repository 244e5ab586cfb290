"""Explain one prediction, or a whole list of them."""
