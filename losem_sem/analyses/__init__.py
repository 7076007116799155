"""The analyses that users call, and their results."""
