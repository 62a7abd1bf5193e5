"""What the graphs' nodes call: evidence queries, neighbours, the model pool and SQL."""
