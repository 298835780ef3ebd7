"""A graph as text or bytes in other languages."""
