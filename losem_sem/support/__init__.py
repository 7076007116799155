"""Plumbing that knows nothing of twins: arguments, arrays, threads, workers and consoles."""
