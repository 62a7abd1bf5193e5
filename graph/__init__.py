"""The two LangGraph state machines, the batch runner and training."""
