"""The plan, the training options, the method catalog and format migrations. Nothing here imports torch."""
