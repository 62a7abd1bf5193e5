"""Finding a row's nearest training rows."""
