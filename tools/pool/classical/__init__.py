"""The pool models that are not neural networks."""
