"""The pool of tabular models."""
