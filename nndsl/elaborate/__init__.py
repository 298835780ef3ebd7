"""Syntax tree to graph, with gates and loops unrolled: `compiler.compile_source` is the way in."""
