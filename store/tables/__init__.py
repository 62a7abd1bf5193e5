"""From files to cells, and back."""
