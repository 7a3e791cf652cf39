"""The stored dataset: building, opening and summarizing it."""
