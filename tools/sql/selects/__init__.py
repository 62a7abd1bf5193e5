"""A SELECT that a model or a user wrote: what it reads, what it rests on, and what it says."""
