"""Write, check, record and score submissions."""
