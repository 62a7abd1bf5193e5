"""Who decides: the reasoners, the table builder, the answerer and the LLM client."""
