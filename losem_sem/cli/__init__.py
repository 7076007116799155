"""The `losem` command, a thin layer over the Python interface."""
