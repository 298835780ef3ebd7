"""Source text to graph: `program.compile_source` is the way in."""
