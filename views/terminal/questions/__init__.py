"""Answers, built tables and suites in the terminal."""
