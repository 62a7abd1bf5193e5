"""What a cell means: a number, a date, a key or nothing."""
