"""How a column becomes features."""
