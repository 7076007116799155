"""Simulated twins and power."""
