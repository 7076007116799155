"""Summaries, plots, saved folders and reports, all drawn from result tables."""
