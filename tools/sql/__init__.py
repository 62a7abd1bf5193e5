"""Queries, and running them in DuckDB."""
