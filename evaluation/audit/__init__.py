"""Whether an LLM is worth paying for."""
