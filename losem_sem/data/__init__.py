"""A table to `TwinData`: layouts, zygosity and sex."""
