"""The fold runner, stored runs and tuning."""
