"""One model against its own pool and the usual ensembles."""
