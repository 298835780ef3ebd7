"""The same networks in other tools. Nothing here imports nndsl."""
