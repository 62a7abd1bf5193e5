"""Documents, and the tables built from them."""
