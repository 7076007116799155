"""Model text, read into one parameter table."""
