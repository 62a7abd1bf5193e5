"""Suites of your own questions: importing, running and scoring them."""
