"""From passages of text to cells."""
