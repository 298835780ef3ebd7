"""`nndsl play`: `server` guards and serves the page, and `jobs` does its computing in worker processes."""
