"""Encodes an image and its mask as two small layers, so that a page can hide the mask."""

import colorsys
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

type Color = tuple[int, int, int]
type Window = tuple[float, float]

# Cyan is first, since it stands out on mucosa, retina and stained tissue.
_FIRST_COLORS: list[Color] = [
    (0, 235, 255),
    (255, 225, 25),
    (255, 80, 200),
    (60, 230, 90),
    (255, 130, 20),
    (150, 130, 255),
    (240, 50, 50),
]
# A PNG palette has 256 entries: the background, and each color as a fill and as an outline.
_COLOR_COUNT = 127
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_FILL_OPACITY = 40
_JPEG_QUALITY = 70
_SOFT_TISSUE_WINDOW = (-160.0, 240.0)
# Only CT has many values in this range: air, or the constant outside the field of view.
_CT_LOW_RANGE = (-3100, -700)
_CT_MARGIN = 150
_WINDOW_SAMPLE_SIZE = 48


def get_class_color(class_index: int) -> Color:
    """Return the RGB color of the foreground class at `class_index`, counted from 1."""
    color_index = (class_index - 1) % _COLOR_COUNT
    if color_index < len(_FIRST_COLORS):
        return _FIRST_COLORS[color_index]
    red, green, blue = colorsys.hsv_to_rgb(color_index * _GOLDEN_RATIO % 1, (0.45, 0.7, 0.95)[color_index % 3], 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@dataclass(frozen=True)
class Panel:
    """One view of a case.

    Attributes:
        caption: The frame, slice or zoom, if there is one to name.
        width: The displayed width in pixels.
        height: The displayed height in pixels.
        image: A JPEG file, which may have fewer pixels than are displayed.
        overlay: A transparent PNG file with the mask's outlines, of the displayed size.
    """

    caption: str
    width: int
    height: int
    image: bytes
    overlay: bytes


def _sample_pixels(plane: np.ndarray) -> np.ndarray:
    stride = math.ceil(max(plane.shape[-2:]) / _WINDOW_SAMPLE_SIZE)
    return plane[..., ::stride, ::stride].ravel()


def _compute_quantiles(values: np.ndarray, *fractions: float) -> list[float]:
    # `np.quantile` takes several times as long on so few values.
    return np.sort(values.astype(np.float32))[[round(fraction * (len(values) - 1)) for fraction in fractions]].tolist()


def compute_window(image: np.ndarray, regions: Sequence[tuple[np.ndarray, np.ndarray]]) -> Window:
    """Return the intensities that are displayed as black and as white.

    CT gets a soft-tissue window, widened to include the segmented structures. Other images get percentiles.

    Args:
        image: A whole slice (C, rows, columns).
        regions: The image and mask of each displayed region.
    """
    values = np.concatenate([_sample_pixels(region_image) for region_image, _ in regions])
    if len(image) == 1 and _CT_LOW_RANGE[0] < _compute_quantiles(_sample_pixels(image), 0.02)[0] < _CT_LOW_RANGE[1]:
        foreground = values[np.concatenate([_sample_pixels(mask) for _, mask in regions]) > 0]
        if not len(foreground):
            return _SOFT_TISSUE_WINDOW
        # Some bone among the structures may saturate: including it would flatten the soft tissue.
        low, high = _compute_quantiles(foreground, 0.05, 0.5)
        return min(low - _CT_MARGIN, _SOFT_TISSUE_WINDOW[0]), max(high + _CT_MARGIN, _SOFT_TISSUE_WINDOW[1])
    low, high = _compute_quantiles(values, 0.005, 0.995)
    return (low, high) if low < high else (float(image.min()), float(image.max()))


def create_panel(
    caption: str, image: np.ndarray, mask: np.ndarray, pixel_size: Sequence[float], window: Window, size: int
) -> Panel:
    """Return a panel with the true aspect ratio.

    Args:
        caption: The text below it.
        image: Intensities (C, rows, columns), with one or three channels.
        mask: Class indices (rows, columns).
        pixel_size: A pixel's height and width.
        window: The result of `compute_window`.
        size: The displayed length of the longer side, in pixels.
    """
    extent = np.multiply(mask.shape, pixel_size)
    height, width = (max(1, round(length * size / extent.max())) for length in extent)
    return Panel(caption, width, height, _encode_image(image, window, height, width), _encode_mask(mask, height, width))


def _encode_image(image: np.ndarray, window: Window, height: int, width: int) -> bytes:
    # Striding costs a fraction of filtering, and the browser interpolates the remaining factor.
    row_stride, column_stride = (max(1, int(ratio + 0.7)) for ratio in np.divide(image.shape[1:], (height, width)))
    low, high = window
    bands = []
    for channel in image:
        pixels = np.subtract(channel[::row_stride, ::column_stride], low, dtype=np.float32, order="C")
        pixels *= 255 / (high - low or 1)
        bands.append(Image.fromarray(pixels.clip(0, 255, out=pixels).astype(np.uint8)))
    buffer = io.BytesIO()
    Image.merge("RGB" if len(bands) == 3 else "L", bands).save(buffer, "JPEG", quality=_JPEG_QUALITY)
    return buffer.getvalue()


def _resize_rows(mask: np.ndarray, row_count: int) -> np.ndarray:
    """Return `mask` with `row_count` rows. Merged rows keep their maximum, so that no thin structure disappears."""
    scale = len(mask) / row_count
    if scale <= 1:
        return mask[((np.arange(row_count) + 0.5) * scale).astype(int)]
    bounds = np.arange(row_count + 1) * len(mask) // row_count
    resized = mask[bounds[:-1]]
    for offset in range(1, math.ceil(scale)):
        np.maximum(resized, mask[np.minimum(bounds[:-1] + offset, bounds[1:] - 1)], out=resized)
    return resized


def _encode_mask(mask: np.ndarray, height: int, width: int) -> bytes:
    transposed = _resize_rows(np.ascontiguousarray(_resize_rows(mask, height).T), width)
    indices = transposed.T.astype(np.uint8, order="C")
    is_outline = np.zeros(indices.shape, bool)
    for outline_view, index_view in ((is_outline, indices), (is_outline.T, indices.T)):
        is_boundary = index_view[1:] != index_view[:-1]
        outline_view[1:] |= is_boundary
        outline_view[:-1] |= is_boundary
    color_count = int(indices.max())
    if color_count > _COLOR_COUNT:
        indices = np.where(indices, (indices - 1) % _COLOR_COUNT + 1, 0)
        color_count = _COLOR_COUNT
    # Entries 2i and 2i + 1 are the fill and the outline of class i.
    palette = [0] * 8
    for class_index in range(1, color_count + 1):
        color = get_class_color(class_index)
        palette += [*color, _FILL_OPACITY, *color, 255]
    overlay = Image.fromarray(indices + indices + (is_outline & (indices > 0)))
    overlay.putpalette(palette, "RGBA")
    buffer = io.BytesIO()
    overlay.save(buffer, "PNG", compress_level=1, bits=8)
    return buffer.getvalue()
