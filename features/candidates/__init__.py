"""The titles that each user might watch next: one source a file, and their merge."""
