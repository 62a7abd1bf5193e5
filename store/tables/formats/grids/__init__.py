"""Finding the tables among the cells of a sheet or a CSV, as people lay them out."""
