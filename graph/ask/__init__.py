"""The query graph, extraction, and their job."""
