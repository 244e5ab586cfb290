"""What the models share that learn from one table."""
