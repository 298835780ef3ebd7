"""The graph that every stage shares: its builder, operations, numbers and types."""
