"""The command line: its options and what it prints."""
