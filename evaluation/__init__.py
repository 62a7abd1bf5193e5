"""Measuring: baselines, the leaderboard, the audit and query suites."""
