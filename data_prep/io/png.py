"""Write PNG files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

# A text chunk, because programs fill PNG's own resolution chunk with that of the screen.
PIXEL_SPACING_KEY = "PixelSpacing"


def write_png(
    pixels: np.ndarray, path: Path, palette: np.ndarray | None = None, pixel_spacing: Sequence[float] | None = None
) -> None:
    """Write a PNG with fast compression.

    Args:
        pixels: (1, H, W) of uint8 or uint16, or (3, H, W) of uint8.
        path: The destination.
        palette: (256, 3) uint8 colors, if `pixels` holds palette indices.
        pixel_spacing: Millimeters between rows and between columns.
    """
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else np.moveaxis(pixels, 0, -1))
    if palette is not None:
        image.putpalette(palette.tobytes())
    chunks = PngImagePlugin.PngInfo()
    if pixel_spacing:
        chunks.add_text(PIXEL_SPACING_KEY, "{}\\{}".format(*pixel_spacing))
    image.save(path, compress_level=1, pnginfo=chunks)
