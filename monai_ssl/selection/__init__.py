"""Chooses what to label next. Without a run, nothing here imports torch."""
