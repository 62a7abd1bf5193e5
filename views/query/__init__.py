"""Terminal views of tables, answers and suites."""
