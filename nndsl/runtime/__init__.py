"""Runs a graph on the interpreter, on numpy or as native code: `compiled.Compiled` is the way in."""
