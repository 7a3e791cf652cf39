"""`Scan`, and one reader and writer per file format."""
