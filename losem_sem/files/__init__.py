"""Files of any format to one table, and its cells to values."""
