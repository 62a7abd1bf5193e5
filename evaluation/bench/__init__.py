"""The leaderboard over many data sets and seeds."""
