"""Tables of data: reading them, running their rows through a network, and writing the results."""
