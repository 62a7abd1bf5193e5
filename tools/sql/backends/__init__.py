"""Where tables lie, and the engine that queries them there."""
