"""The Python interface: the estimators, and one function for each command."""
