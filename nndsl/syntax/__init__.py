"""Source text to syntax tree: `parser.parse` is the way in."""
