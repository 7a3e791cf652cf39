"""Read, validate and split medical images and masks. This package never imports torch."""
