"""Files and data frames, read into twin pairs."""
