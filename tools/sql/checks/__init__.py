"""What the data can prove about a query, with no LLM. A file holds one kind of check."""
