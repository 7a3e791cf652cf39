"""Groups, duplicates and splits."""
