"""What the planner measures on one labeled case. Only annotated voxels count."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from data_prep.dataset.manifest import Case
from data_prep.errors import InputError
from data_prep.io.orientation import PLANES, Layout, Plane, is_isotropic
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.slices import count_per_slice, find_annotated_axis
from monai_ssl.planning import anatomy
from monai_ssl.planning.ct_windows import AIR_HOUNSFIELD, LOW_PERCENTILE, get_padding_value
from monai_ssl.planning.round_trip import find_coarsest_spacing
from monai_ssl.transforms.scaling import count_color_channels, subsample_values

# Below this annotated fraction, a volume's slices train a 2D network better than its patches train a 3D one.
MAX_SPARSE_FRACTION = 0.25


@dataclass(frozen=True)
class ForegroundMeasurements:
    """The structures of one case.

    Attributes:
        extent: The longest side of their bounding box.
        width: Its side along the columns, which run from left to right in an axial plane.
        thickness: The thickness of each class, or NaN if it is absent.
        coarsest_spacing: The coarsest that every class survives. It is infinite for a partial mask, whose slices may
            only graze a class.
        has_mirrored_classes: Whether one class resembles another's mirror image.
        side: From -1 to 1, for all foreground in one or the other half of the image.
        is_connected: Whether the classes form one component.
        image_low_percentile: The image's intensity at `LOW_PERCENTILE`, per channel.
        intensity_ranges: Shape (channels, classes, 2): the low and high end of each class's intensities, or NaN.
    """

    extent: float
    width: float
    thickness: np.ndarray
    coarsest_spacing: float
    has_mirrored_classes: bool
    side: float
    is_connected: bool
    image_low_percentile: np.ndarray
    intensity_ranges: np.ndarray


@dataclass(frozen=True)
class CaseMeasurements:
    """One case.

    Attributes:
        shape: Its planes, rows and columns.
        spacing: In millimeters for a volume, and in fractions of the size for a 2D image.
        plane: The orientation of the annotated slices of a near-isotropic, sparsely labeled volume.
        foreground: None if the mask is empty.
    """

    is_volume: bool
    channel_count: int
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    is_partial: bool
    plane: Plane | None
    foreground: ForegroundMeasurements | None = None


def _find_annotated_plane(scan: Scan, annotated: np.ndarray | None) -> Plane | None:
    if annotated is None or scan.spacing is None or not is_isotropic(scan.shape, scan.spacing):
        return None
    axis = find_annotated_axis(annotated) if annotated.mean() < MAX_SPARSE_FRACTION else None
    return next((plane for plane in PLANES if Layout.from_scan(scan, plane).order[0] == axis), None)


def _measure_intensities(
    image: np.ndarray, box: tuple[slice, ...], class_masks: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `image_low_percentile` and `intensity_ranges`. A scanner's padding counts as air."""
    samples = subsample_values(image)
    padding = np.array([[get_padding_value(values) or np.nan] for values in samples])

    def compute_percentiles(values: np.ndarray, percentiles: float | tuple[float, float]) -> np.ndarray:
        return np.percentile(np.where(values == padding, np.float32(AIR_HOUNSFIELD), values), percentiles, axis=1).T

    absent = np.full((len(image), 2), np.nan)
    ranges = [compute_percentiles(image[:, *box][:, m], (0.5, 99.5)) if m.any() else absent for m in class_masks]
    return compute_percentiles(samples, LOW_PERCENTILE), np.stack(ranges, 1)


def _measure_foreground(
    image: np.ndarray, mask: np.ndarray, annotated: np.ndarray | None, class_count: int, spacing: tuple[float, ...]
) -> ForegroundMeasurements:
    """Return the measurements of a reoriented case, along the last axes that `spacing` covers."""
    sides = np.multiply(mask[anatomy.find_foreground_box(mask)].shape[-len(spacing) :], spacing)
    extent = sides.max()
    box = anatomy.find_foreground_box(mask, margin=0 if annotated is None else 1)
    cropped_mask = mask[box]
    cropped_annotated = None if annotated is None else annotated[box]
    borders = anatomy.measure_borders(cropped_mask, class_count, spacing, cropped_annotated)
    # Unlabeled slices do not separate components.
    labeled_planes = slice(None) if cropped_annotated is None else count_per_slice(cropped_annotated, 0) > 0
    # A scribble has no annotated border, and so no measurable thickness.
    thickness = np.minimum(anatomy.measure_thickness(cropped_mask, borders), np.inf if annotated is None else extent)
    measured_classes = np.flatnonzero((thickness > 0) & (annotated is None))
    spacings = [find_coarsest_spacing(cropped_mask == i + 1, spacing, thickness[i]) for i in measured_classes]
    class_masks = (cropped_mask == index for index in range(1, class_count))
    image_low_percentile, intensity_ranges = _measure_intensities(image, box, class_masks)
    return ForegroundMeasurements(
        extent=extent,
        width=sides[-1],
        thickness=thickness,
        coarsest_spacing=min(spacings, default=np.inf),
        has_mirrored_classes=anatomy.has_mirrored_classes(cropped_mask, borders),
        side=anatomy.get_foreground_side(mask),
        is_connected=anatomy.is_connected(cropped_mask[labeled_planes]),
        image_low_percentile=image_low_percentile,
        intensity_ranges=intensity_ranges,
    )


def measure_case(case: Case, class_count: int) -> CaseMeasurements:
    """Return the measurements of a labeled case.

    Args:
        case: The case.
        class_count: The number of classes, including the background.
    """
    scan = read_image(case.image)
    mask, annotated = case.read_ground_truth()
    plane = _find_annotated_plane(scan, annotated)
    layout = Layout.from_scan(scan, plane)
    is_volume = layout.spacing is not None
    spacing = layout.spacing or tuple(1 / length for length in layout.shape)
    channel_count = len(scan.array) if is_volume else count_color_channels(scan.array)
    measurements = CaseMeasurements(is_volume, channel_count, layout.shape, spacing, case.is_partial, plane)
    if not mask.any():
        return measurements
    if mask.max() >= class_count:
        raise InputError(f"{case.label} holds a class that dataset.json does not list. Prepare the dataset again.")
    spatial_dims = 3 if plane is None and is_isotropic(layout.shape, spacing) else 2
    foreground = _measure_foreground(
        layout.reorient(scan.array),
        layout.reorient(mask[None])[0],
        None if annotated is None else layout.reorient(annotated[None])[0],
        class_count,
        spacing[-spatial_dims:],
    )
    return replace(measurements, foreground=foreground)
