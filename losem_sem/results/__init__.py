"""Plain results that pickle, and their saved folders."""
