"""The agents of the query graph: table builder and answerer."""
