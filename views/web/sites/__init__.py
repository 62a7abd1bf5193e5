"""The pages of each kind of run."""
