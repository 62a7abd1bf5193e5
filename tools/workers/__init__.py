"""Where CPU-bound tasks run: locally or on Ray."""
