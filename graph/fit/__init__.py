"""Training data, the fit's steps, and the fitted model."""
