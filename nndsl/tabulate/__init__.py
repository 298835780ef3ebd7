"""Rows of inputs through a network and into tables and traces, for the commands and for Python."""
