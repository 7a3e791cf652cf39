"""Writes the files of a labeling round: a draft for each case, and a page that shows what to draw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_prep.dataset.corrections import DRAFTS
from data_prep.dataset.manifest import Case
from data_prep.io.orientation import Layout
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.label_map import Labels, format_label_value
from data_prep.labels.slices import count_per_slice, create_slice_mask
from data_prep.labels.writer import write_mask
from data_prep.rounds import Pick
from monai_ssl.reports.gallery import encode_thumbnail
from monai_ssl.reports.overlay import Example, draw_error_overlay, select_plane
from monai_ssl.reports.rendering import write_page

PAGE = "index.html"


@dataclass(frozen=True)
class Draft:
    """The mask to correct for one case.

    Attributes:
        case: The case.
        pick: What to label in it.
        path: The mask file.
        previews: A PNG data URL of each picked slice, by its stored index, or of the whole case under None.
    """

    case: Case
    pick: Pick
    path: Path
    previews: dict[int | None, str]


def _render_preview(scan: Scan, mask: np.ndarray, layout: Layout, plane_index: int) -> str:
    image = layout.reorient(scan.array)[:, plane_index]
    plane_mask = layout.reorient(mask[None])[0, plane_index]
    if layout.spacing:  # The radiological convention: anterior or superior is up, and the patient's right is left.
        image = image[:1, ::-1, ::-1]
        plane_mask = plane_mask[::-1, ::-1]
    plane = select_plane(Example("", 0, image, plane_mask, plane_mask, layout.spacing and layout.spacing[1:]))
    return encode_thumbnail(draw_error_overlay(plane), plane.aspect_ratio)


def write_draft(
    case: Case,
    layout: Layout,
    plane_indices: Sequence[int],
    labels: Labels,
    directory: Path,
    predict: Callable[[Scan], np.ndarray] | None,
) -> Draft:
    """Return a case's draft, after writing it with the scan's geometry.

    Args:
        case: The case.
        layout: The reorientation whose planes are its slices.
        plane_indices: The picked planes. Without any, the whole case is picked.
        labels: The values to write.
        directory: The round's directory.
        predict: Maps a scan to class indices. Without it, the draft is empty.
    """
    scan = read_image(case.image)
    mask = predict(scan) if predict else np.zeros(scan.shape, np.uint8)
    planes: dict[int | None, int]
    if plane_indices:
        pick = Pick(layout.order[0], sorted(map(layout.get_stored_index, plane_indices)))
        mask = mask * create_slice_mask(mask.shape, layout.order[0], pick.slices)
        planes = {index: layout.get_stored_index(index) for index in pick.slices}  # The mapping is its own inverse.
    else:
        pick = Pick()
        areas = count_per_slice(layout.reorient(mask[None])[0], 0)
        planes = {None: int(areas.argmax()) if areas.any() else len(areas) // 2}
    path = write_mask(mask[None], scan, directory / DRAFTS / case.name, labels)
    previews = {key: _render_preview(scan, mask, layout, index) for key, index in planes.items()}
    return Draft(case, replace(pick, draft_checksums=pick.compute_checksums(mask)), path, previews)


def write_round_page(directory: Path, drafts: Sequence[Draft], labels: Labels, commands: Sequence[str]) -> None:
    """Write the page that shows what to draw.

    Args:
        directory: The round's directory.
        drafts: The drafts, in order.
        labels: The classes.
        commands: What to run after correcting.
    """
    values = dict(zip(labels.names, map(format_label_value, labels.values), strict=True))
    write_page(directory / PAGE, "round.html", drafts=drafts, class_values=values, commands=commands)
