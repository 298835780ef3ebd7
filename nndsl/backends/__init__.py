"""Three ways to run a graph. `compiled.Compiled` is what they share."""
