"""For writing `.nn` files: `highlight` colours them, and `server` is the language server."""
