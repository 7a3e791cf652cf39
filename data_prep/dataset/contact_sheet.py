"""An overview of masks overlaid on their images, for a visual check before training."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from data_prep.dataset.staging import StagedCase
from data_prep.io.reader import read_image
from data_prep.labels.label_map import Labels
from data_prep.labels.partial import split_unlabeled
from data_prep.labels.reader import read_mask
from data_prep.labels.slices import count_per_slice, find_annotated_axis
from data_prep.parallel import map_collecting_errors

CONTACT_SHEET = "contact_sheet.png"

_TILE_SIZE = 224
_CAPTION_HEIGHT = 18
_MAX_COLUMNS = 6
_MAX_TILES = 24
# The Okabe-Ito palette, which is safe for color-blind readers.
_COLORS = [(0, 158, 115), (240, 228, 66), (86, 180, 233), (213, 94, 0), (204, 121, 167), (0, 114, 178), (230, 159, 0)]


def save_contact_sheet(cases: Sequence[StagedCase], labels: Labels, path: Path) -> None:
    """Save up to 24 cases, evenly spaced from the least foreground to the most: wrong masks are often extremes.

    Args:
        cases: Cases whose `label` has been written, or unlabeled ones.
        labels: The classes, for the legend.
        path: The PNG file to write.
    """
    ranked_cases = sorted(cases, key=_get_foreground_fraction)
    ranks = np.linspace(0, len(cases) - 1, min(_MAX_TILES, len(cases))).round().astype(int)
    tiles, _ = map_collecting_errors(_render_tile, [ranked_cases[rank] for rank in ranks])
    column_count = min(_MAX_COLUMNS, len(tiles))
    row_height = _TILE_SIZE + _CAPTION_HEIGHT
    legend_height = math.ceil((len(labels) - 1) / column_count) * _CAPTION_HEIGHT + 4
    height = legend_height + math.ceil(len(tiles) / column_count) * row_height
    sheet = Image.new("RGB", (column_count * _TILE_SIZE, height))
    draw = ImageDraw.Draw(sheet)
    for index, name in enumerate(labels.names[1:]):
        row, column = divmod(index, column_count)
        position = (column * _TILE_SIZE + 4, row * _CAPTION_HEIGHT + 2)
        draw.text(position, name, fill=_COLORS[index % len(_COLORS)], font_size=14)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, column_count)
        sheet.paste(tile, (column * _TILE_SIZE, legend_height + row * row_height))
    sheet.save(path, compress_level=1)


def _get_foreground_fraction(case: StagedCase) -> float:
    if case.class_pixel_counts is None:
        return 0.0
    return float(case.class_pixel_counts[1:].sum() / case.class_pixel_counts.sum())


def _render_tile(case: StagedCase) -> Image.Image:
    scan = read_image(case.image)
    pixels = scan.array if scan.spacing is None and len(scan.array) == 3 else scan.array[:1]
    mask = read_mask(case.label).array[0] if case.label else np.zeros(scan.shape, np.uint8)
    mask, annotated = split_unlabeled(mask, case.is_partial)
    annotated = np.broadcast_to(True, mask.shape) if annotated is None else annotated
    extent = np.array(mask.shape, dtype=float)
    if scan.spacing is not None:
        axis, index = _select_slice(mask, annotated, scan.spacing)
        extent = np.delete(extent * scan.spacing, axis)[::-1]
        pixels = pixels[0].take(index, axis).T[None]
        mask = mask.take(index, axis).T
        annotated = annotated.take(index, axis).T
    if scan.spacing is not None or pixels.dtype != np.uint8:
        low, high = np.percentile(pixels, (0.5, 99.5))
        pixels = (np.clip((pixels - low) / max(high - low, 1e-12), 0, 1) * 255).astype(np.uint8)
    pixels = np.where(annotated, pixels, pixels // 3)  # Unlabeled pixels are darkened.

    height, width = np.maximum(extent * (_TILE_SIZE - 4) / extent.max(), 1).astype(int).tolist()
    tile = Image.new("RGB", (_TILE_SIZE, _TILE_SIZE + _CAPTION_HEIGHT))
    position = ((_TILE_SIZE - width) // 2, _CAPTION_HEIGHT + (_TILE_SIZE - height) // 2)
    tile.paste(_overlay_mask(pixels, mask, (width, height)), position)
    caption = case.source_case.name[-32:].encode(errors="replace").decode()
    ImageDraw.Draw(tile).text((4, 3), caption, font_size=12)
    return tile


def _select_slice(mask: np.ndarray, annotated: np.ndarray, spacing: tuple[float, ...]) -> tuple[int, int]:
    """Return the axis of the annotated slices or else of coarsest spacing, and the index with the most foreground."""
    last_coarsest_axis = 2 - int(np.argmax(np.round(spacing, 2)[::-1]))
    axis = mask.shape.index(1) if 1 in mask.shape else last_coarsest_axis
    if (annotated_axis := find_annotated_axis(annotated)) is not None:
        axis = annotated_axis
    areas = count_per_slice(mask if mask.any() or annotated_axis is None else annotated, axis)
    return axis, int(areas.argmax()) if areas.any() else len(areas) // 2


def _overlay_mask(pixels: np.ndarray, mask: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Return (C, H, W) pixels resized to `size`, with each class tinted and outlined."""
    image = Image.fromarray(np.moveaxis(np.broadcast_to(pixels, (3, *mask.shape)), 0, -1))
    resized = np.array(image.resize(size, Image.Resampling.BILINEAR))
    indices = np.asarray(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST)).astype(int)
    is_outline = np.any([indices != np.roll(indices, step, axis) for step in (-1, 1) for axis in (0, 1)], axis=0)
    opacity = ((indices > 0) * np.where(is_outline, 1, 0.25))[..., None]
    colors = np.array(_COLORS)[(indices - 1) % len(_COLORS)]
    return Image.fromarray((resized * (1 - opacity) + colors * opacity).astype(np.uint8))
