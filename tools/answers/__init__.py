"""Answers, and what they rest on."""
