"""The label map, and the conversion between stored masks and class indices."""
