"""Run folders and their journal."""
