"""What is predicted for a row: how it is read, written and scored."""
