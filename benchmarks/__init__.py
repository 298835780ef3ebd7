"""Runs nndsl beside its peers. See `python -m benchmarks --help`."""
