"""Scores that are known only to lie between limits: categories, floors and ceilings."""
