"""Files of data in, and tables of results out."""
