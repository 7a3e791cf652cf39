"""review.html: a predicted cohort, worst first, as one file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.io.orientation import Layout
from data_prep.io.scan import Scan
from monai_ssl.metrics.quality_types import CaseQuality
from monai_ssl.metrics.types import Spacing
from monai_ssl.reports.rendering import write_page
from monai_ssl.reports.review_panels import Panel, compute_window, create_panel, get_class_color
from monai_ssl.reports.review_slices import find_crops, select_slice_indices, subsample_volume

_IMAGE_PANEL_SIZE = 320
_SLICE_PANEL_SIZE = 200
_SLICE_COUNT = 4
# A region that is magnified by less than this gets no panel of its own.
_MIN_ZOOM = 1.5


@dataclass(frozen=True)
class ReviewCase:
    """What the page keeps of one case: some tens of kilobytes.

    Attributes:
        name: The case name.
        panels: Its encoded views.
        sizes: The result of `structure_sizes`.
    """

    name: str
    panels: list[Panel]
    sizes: dict[str, float]


@dataclass(frozen=True)
class _View:
    """A whole 2D image or slice as it is displayed: `image` is (C, rows, columns), and `mask` is (rows, columns)."""

    caption: str
    image: np.ndarray
    mask: np.ndarray
    order: tuple[int, ...] = ()


def create_review_case(
    name: str,
    image: np.ndarray,
    mask: np.ndarray,
    spacing: Spacing,
    affine: np.ndarray | None,
    sizes: Mapping[str, float],
) -> ReviewCase:
    """Return a case's overlays. It keeps no reference to the arrays, and may run in any thread.

    Args:
        name: The case name.
        image: Intensities of shape (channels or frames, *spatial). Unless it is a 2D color image or a cine, its first
            channel is shown.
        mask: Class indices of shape (frames, *spatial).
        spacing: Millimeters per voxel along each axis, or None if unknown.
        affine: A volume's voxel indices to RAS millimeters, or None if unknown.
        sizes: The `structure_sizes` of the first frame.
    """
    pixel_size = (1.0,) * (mask.ndim - 1) if spacing is None else tuple(map(float, spacing))
    if mask.ndim == 3:
        views = [_View("", image if len(image) == 3 else image[:1], mask[0])]
        return ReviewCase(name, _create_panels(views, pixel_size, _IMAGE_PANEL_SIZE), dict(sizes))
    layout = Layout.from_scan(Scan(image, pixel_size, np.eye(4) if affine is None else affine))
    assert layout.spacing
    class_indices = [index for index, size in enumerate(sizes.values(), 1) if size]
    views = _select_views(image, mask, layout, class_indices)
    return ReviewCase(name, _create_panels(views, layout.spacing[1:], _SLICE_PANEL_SIZE), dict(sizes))


def _select_views(image: np.ndarray, mask: np.ndarray, layout: Layout, class_indices: Sequence[int]) -> list[_View]:
    """Return slices of a volume, the most informative first."""
    # The radiological convention: anterior or superior is up, and the patient's right (or front) is left.
    image, mask = (layout.reorient(array)[..., ::-1, ::-1] for array in (image, mask))
    frame_indices = [0]
    if len(mask) > 1:  # In a cardiac cine that starts at end-diastole, this adds end-systole.
        areas = np.array([np.count_nonzero(subsample_volume(frame)[0]) for frame in mask])
        frame_indices.append(1 + int(np.abs(areas[1:] - areas[0]).argmax()))
    views = []
    for plane_index in select_slice_indices(mask[0], class_indices, _SLICE_COUNT // len(frame_indices)):
        stored_index = layout.get_stored_index(plane_index)
        for frame_index in frame_indices:
            caption = f"Slice {stored_index + 1} of {layout.shape[0]}"
            if len(mask) > 1:
                caption += f", frame {frame_index + 1} of {len(mask)}"
            plane_mask = np.ascontiguousarray(mask[frame_index, plane_index])
            views.append(_View(caption, image[frame_index, plane_index][None], plane_mask, (stored_index, frame_index)))
    return views


def _create_panels(views: Sequence[_View], pixel_size: Sequence[float], size: int) -> list[Panel]:
    """Return the views in order. If they are worth magnifying, the first view precedes them at full extent."""
    crops = find_crops([view.mask for view in views], pixel_size)
    first_view = views[0]
    full_extent = np.multiply(first_view.mask.shape, pixel_size).max()
    zoom = full_extent / np.multiply(first_view.mask[crops[0]].shape, pixel_size).max()
    is_zoomed = zoom >= _MIN_ZOOM
    if is_zoomed:
        zoom_text = f"{zoom:.1f}\N{MULTIPLICATION SIGN} zoom"
        views = [
            _View(", ".join(filter(None, [view.caption, zoom_text])), view.image[:, *crop], view.mask[crop], view.order)
            for view, crop in zip(views, crops, strict=True)
        ]
    window = compute_window(first_view.image, [(view.image, view.mask) for view in views])
    views = [first_view] * bool(is_zoomed) + sorted(views, key=lambda view: view.order)
    return [create_panel(view.caption, view.image, view.mask, pixel_size, window, size) for view in views]


def _format_size(key: str, size: float) -> str:
    unit = key.rpartition("_")[2]
    return f"{size:,.0f} {unit}" if size >= 100 else f"{size:.3g} {unit}"


def write_review(
    path: Path, cases: Sequence[ReviewCase], qualities: Mapping[str, CaseQuality], class_names: Sequence[str]
) -> None:
    """Write the page atomically, with flagged cases first, and otherwise in ascending order of estimated Dice.

    Args:
        path: The output HTML file.
        cases: The results of `create_review_case`.
        qualities: Each case's quality estimate, by name.
        class_names: Class names by index, starting with the background.
    """

    def get_rank(case: ReviewCase) -> tuple[bool, float, str]:
        quality = qualities[case.name]
        return not quality["flags"], quality["estimated_dice"], case.name

    write_page(
        Path(path),
        "review.html",
        cases=sorted(cases, key=get_rank),
        qualities=qualities,
        classes=[(name, get_class_color(index)) for index, name in enumerate(class_names[1:], 1)],
        flags=sorted({flag for case in cases for flag in qualities[case.name]["flags"]}),
        format_size=_format_size,
    )
