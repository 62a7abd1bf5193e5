"""Boosted trees, compiled for fast prediction."""
