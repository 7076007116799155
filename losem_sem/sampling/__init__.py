"""How the pairs were sampled, and how to sample them again."""
