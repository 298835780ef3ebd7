"""The layout of `nndsl fmt`: `format_file.format_source` is the way in."""
