"""Typed requests and the SQL they compile to."""
