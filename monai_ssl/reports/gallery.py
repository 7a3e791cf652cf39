"""The report's images of the best and worst cases."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from monai_ssl.metrics.summary import compute_dice_on_positives
from monai_ssl.metrics.types import CaseScores
from monai_ssl.reports.overlay import Example, draw_error_overlay, select_plane

_THUMBNAIL_SIZE = 384


@dataclass(frozen=True)
class GalleryCard:
    """One case in the gallery.

    Attributes:
        heading: The case's name and Dice.
        images: PNG data URLs by caption.
    """

    heading: str
    images: dict[str, str]


def create_gallery(examples: Sequence[Example], cases: Mapping[str, CaseScores]) -> dict[str, list[GalleryCard]]:
    """Return cards by section heading: the better half of the examples as the best cases, the rest as the worst.

    Args:
        examples: The cases to display.
        cases: Scores by case name.
    """
    ranked_examples = sorted(examples, key=lambda example: example.dice, reverse=True)
    cards = [_create_card(example, cases.get(example.name)) for example in ranked_examples]
    if len(cards) < 2:
        return {"Example": cards} if cards else {}
    best_count = len(cards) // 2
    return {"Best cases": cards[:best_count], "Worst cases": cards[best_count:][::-1]}


def _create_card(example: Example, scores: CaseScores | None) -> GalleryCard:
    plane = select_plane(example)
    suffix = "" if plane.slice_index is None else f", slice {plane.slice_index + 1}"
    images = {
        f"Image{suffix}": encode_thumbnail(plane.rgb_image, plane.aspect_ratio),
        f"Overlay{suffix}": encode_thumbnail(draw_error_overlay(plane), plane.aspect_ratio),
    }
    error_plane = select_plane(example, most_errors=True)
    if error_plane.slice_index is not None and error_plane.slice_index != plane.slice_index:
        caption = f"Most errors, slice {error_plane.slice_index + 1}"
        images[caption] = encode_thumbnail(draw_error_overlay(error_plane), error_plane.aspect_ratio)

    heading = f"{example.name}: Dice {example.dice:.3f}"
    if scores and not all(class_scores["size"]["true"] for class_scores in scores["classes"].values()):
        dice_on_positives = compute_dice_on_positives(scores["classes"].values())
        heading += " (no positives)" if dice_on_positives is None else f" (on positives {dice_on_positives:.3f})"
    return GalleryCard(heading, images)


def encode_thumbnail(rgb_image: np.ndarray, aspect_ratio: float) -> str:
    """Return a PNG data URL of `rgb_image` (H, W, 3), whose pixels have the height-to-width `aspect_ratio`."""
    extent = np.array([rgb_image.shape[1], rgb_image.shape[0] * aspect_ratio])
    width, height = (max(1, round(length * _THUMBNAIL_SIZE / extent.max())) for length in extent)
    buffer = io.BytesIO()
    Image.fromarray(rgb_image).resize((width, height), Image.Resampling.BOX).save(buffer, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
