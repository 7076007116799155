"""Text to meaning: statements with their positions, twins' suffixes, and spellings of zygosity."""
