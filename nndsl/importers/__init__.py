"""Other tools' networks as graphs: `registry` chooses the importer."""
