"""A local model that learns a judged column from the LLM, and the bounds on what it gets wrong."""
