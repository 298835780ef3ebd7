"""Passes over a graph: lowering to floats, scheduling and differentiation."""
