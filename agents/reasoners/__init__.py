"""Who takes the four steps: arithmetic, or an LLM."""
