"""Errors, events, arrays and the wording of messages."""
