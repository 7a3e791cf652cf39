"""Optimizers, layer-wise learning rates and schedules."""
