"""Pairs of uncertain zygosity."""
