"""Training the pool on folds."""
