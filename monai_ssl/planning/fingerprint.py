"""The properties of a dataset that a plan depends on, measured on its labeled training cases."""

import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from data_prep.dataset.manifest import Dataset
from data_prep.errors import InputError
from data_prep.io.orientation import Plane, is_isotropic
from monai_ssl.config.sections import Window
from monai_ssl.planning.ct_windows import create_window
from monai_ssl.planning.measurements import CaseMeasurements, ForegroundMeasurements, measure_case

MAX_MEASURED_CASES = 60
MIN_CONNECTED_FRACTION = 0.75
# Of the cases: those whose foreground is all on one side, and those in which it is mostly on the other.
MIN_ONE_SIDED_FRACTION = 0.75
MAX_OTHER_SIDE_FRACTION = 0.1


@dataclass(frozen=True)
class Fingerprint:
    """Summary of a dataset. The defaults describe a cardiac MRI study, for a bundle that is inspected without data.

    Lengths are in millimeters for volumes, and in fractions of the image size for 2D images.

    Attributes:
        shape: The median shape, as (planes, rows, columns).
        spacing: The median spacing along those axes.
        foreground_extent: The longest side of the foreground's bounding box, at the 90th percentile.
        foreground_width: The same for its side along the columns.
        thickness: The median thickness of the thinnest class.
        windows: The fixed intensity mapping of each channel that is CT.
        has_lateral_classes: Whether mirroring could confuse the left and the right side.
        single_object: Whether each class is declared to be one connected component.
        is_connected: Whether the classes together form one component.
        plane: The orientation of the annotated slices, if near-isotropic volumes are mostly labeled on single slices.
        coarsest_spacing: The coarsest spacing that each class of each complete mask survives.
    """

    is_volume: bool = True
    channel_count: int = 1
    class_count: int = 4
    case_count: int = 140
    shape: tuple[float, ...] = (10, 256, 216)
    spacing: tuple[float, ...] = (10.0, 1.5, 1.5)
    foreground_extent: float = 120.0
    foreground_width: float = 120.0
    thickness: float = 7.0
    windows: tuple[Window | None, ...] | None = None
    has_lateral_classes: bool = False
    single_object: bool = False
    is_connected: bool = False
    plane: Plane | None = None
    coarsest_spacing: float = math.inf

    @property
    def is_isotropic(self) -> bool:
        """Whether the cases are volumes that suit a 3D network."""
        return self.is_volume and self.plane is None and is_isotropic(self.shape, self.spacing)

    @property
    def extent(self) -> np.ndarray:
        """The field of view along each axis."""
        return np.multiply(self.shape, self.spacing)


def _measure_cases(dataset: Dataset) -> list[CaseMeasurements]:
    cases = dataset.get_cases("training")
    class_count = len(dataset.labels)
    with ThreadPoolExecutor(2) as pool:
        measurements = list(pool.map(lambda case: measure_case(case, class_count), cases[:MAX_MEASURED_CASES]))
    remaining_cases = iter(cases[MAX_MEASURED_CASES:])
    while not any(case.foreground for case in measurements):
        if (next_case := next(remaining_cases, None)) is None:
            raise InputError(
                f"No training mask of {dataset.directory} has foreground. `monai-ssl suggest` picks cases to label."
            )
        measurements.append(measure_case(next_case, class_count))
    return measurements


def _get_ct_windows(foregrounds: Sequence[ForegroundMeasurements]) -> tuple[Window | None, ...] | None:
    low_percentiles = np.stack([foreground.image_low_percentile for foreground in foregrounds], 1)
    class_ranges = np.stack([foreground.intensity_ranges for foreground in foregrounds], 1)
    windows = tuple(map(create_window, low_percentiles, class_ranges))
    return windows if any(windows) else None


def _is_one_sided(foregrounds: Sequence[ForegroundMeasurements]) -> bool:
    sides = np.array([foreground.side for foreground in foregrounds])
    sides *= np.sign(sides.sum())
    return bool(np.mean(sides > 0.98) >= MIN_ONE_SIDED_FRACTION and np.mean(sides <= 0) <= MAX_OTHER_SIDE_FRACTION)


def _has_lateral_classes(foregrounds: Sequence[ForegroundMeasurements], is_present: np.ndarray) -> bool:
    # Classes that no mask shows together, such as a left and a right knee, may be mirror images.
    has_separate_classes = not (is_present.T @ is_present).all()
    mirrored_fraction = np.mean([foreground.has_mirrored_classes for foreground in foregrounds])
    # A structure that keeps to one side may have an unlabeled counterpart on the other.
    return bool(has_separate_classes or _is_one_sided(foregrounds) or mirrored_fraction >= 0.25)


def _is_connected(cases: Sequence[CaseMeasurements], class_count: int) -> bool:
    if complete := [case.foreground for case in cases if case.foreground and not case.is_partial]:
        return all(foreground.is_connected for foreground in complete)
    # A slice can cut a connected object into pieces, and one that shows a single class says nothing about the others.
    votes = [
        case.foreground.is_connected
        for case in cases
        if case.foreground and np.count_nonzero(~np.isnan(case.foreground.thickness)) >= min(2, class_count - 1)
    ]
    return bool(votes) and float(np.mean(votes)) >= MIN_CONNECTED_FRACTION


def compute_fingerprint(dataset: Dataset) -> Fingerprint:
    """Return the fingerprint of `dataset`. Only its training cases are read."""
    cases = _measure_cases(dataset)
    foregrounds = [case.foreground for case in cases if case.foreground]
    channel_counts = {case.channel_count for case in cases}
    is_volume = cases[0].is_volume
    thickness = np.array([foreground.thickness for foreground in foregrounds])
    thickness = thickness[:, ~np.isnan(thickness).all(0)]
    return Fingerprint(
        is_volume=is_volume,
        channel_count=max(channel_counts),
        class_count=len(dataset.labels),
        case_count=len(dataset.get_cases("training")) + len(dataset.get_cases("unlabeled")),
        shape=tuple(np.median([case.shape for case in cases], 0).tolist()),
        spacing=tuple(np.median([case.spacing for case in cases], 0).tolist()),
        foreground_extent=float(np.percentile([foreground.extent for foreground in foregrounds], 90)),
        foreground_width=float(np.percentile([foreground.width for foreground in foregrounds], 90)),
        thickness=float(np.nanmedian(thickness, 0).min()),
        windows=_get_ct_windows(foregrounds) if is_volume and len(channel_counts) == 1 else None,
        has_lateral_classes=_has_lateral_classes(foregrounds, ~np.isnan(thickness)),
        single_object=dataset.single_object,
        is_connected=_is_connected(cases, len(dataset.labels)),
        plane=Counter(case.plane for case in cases).most_common(1)[0][0],
        coarsest_spacing=float(min(foreground.coarsest_spacing for foreground in foregrounds)),
    )
