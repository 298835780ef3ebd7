"""Files of data, tables of results, and other tools' networks."""
