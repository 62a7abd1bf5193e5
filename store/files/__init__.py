"""Atomic writes, manifests, limits, and files as text."""
