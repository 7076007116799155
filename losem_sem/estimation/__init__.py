"""A model and a sample joined into a problem, and the ways to solve it."""
