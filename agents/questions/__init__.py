"""The LLM at work on texts and questions."""
