"""Weighted and rank averages, greedy selection and stacking, all scored cross-fitted."""
