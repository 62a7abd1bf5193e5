"""Reading any kind of run."""
