"""Text, plots and reports, from tables alone."""
