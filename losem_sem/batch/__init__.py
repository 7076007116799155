"""Plans of many analyses, and the workers that run them."""
