"""The graph that every stage shares, its operations, and the passes over it."""
