"""Model adapters, one a file, with the fold runner, stored runs and tuning."""
