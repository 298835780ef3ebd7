"""Plain descriptions of networks, from which both the .nn text and the peers are written."""
