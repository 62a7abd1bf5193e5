"""The prediction graph, its job, runner, parts and output."""
