"""Clinical measures of a mask, and their agreement with those of the ground truth."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

import numpy as np

from monai_ssl.metrics.types import Agreement, CardiacMeasures, MeasurePair, Spacing

_MYOCARDIUM_GRAMS_PER_ML = 1.05


def get_voxel_size(ndim: int, spacing: Spacing) -> tuple[float, str]:
    """Return one voxel's contribution to a structure's size, and its unit: `ml`, `mm2`, `voxels` or `pixels`.

    Args:
        ndim: The number of spatial dimensions.
        spacing: Millimeters per voxel along each axis, or None if unknown.
    """
    if spacing is not None and (len(spacing) != ndim or not all(0 < length < math.inf for length in spacing)):
        raise ValueError(f"spacing must be {ndim} positive numbers, one per axis of the mask: got {spacing}")
    if ndim == 2 and spacing is not None:
        return math.prod(map(float, spacing)), "mm2"
    if ndim != 3:
        return 1, "pixels"
    if spacing is None:
        return 1, "voxels"
    return math.prod(map(float, spacing)) / 1000, "ml"


def structure_sizes(mask: np.ndarray, names: Sequence[str], spacing: Spacing) -> dict[str, float]:
    """Return the size of each foreground class, with the unit in the key: `LV_ml`, `polyp_pixels`.

    Args:
        mask: Class indices of shape (*spatial).
        names: Class names by index, starting with the background.
        spacing: Millimeters per voxel along each axis, or None if unknown.
    """
    mask = np.asarray(mask)
    voxel_size, unit = get_voxel_size(mask.ndim, spacing)
    return {
        f"{name}_{unit}": int(np.count_nonzero(mask == index)) * voxel_size
        for index, name in enumerate(names[1:], start=1)
    }


def is_cardiac(names: Sequence[str]) -> bool:
    """Return whether the classes include RV, myocardium and LV, in any order and letter case.

    Args:
        names: Class names by index, starting with the background.
    """
    return {"rv", "myocardium", "lv"} <= {name.lower() for name in names[1:]}


def cardiac_measures(
    ed_mask: np.ndarray, es_mask: np.ndarray, names: Sequence[str], spacing: Spacing
) -> CardiacMeasures:
    """Compute both ventricles' volumes and ejection fractions, and the myocardial mass at end-diastole.

    Args:
        ed_mask: Class indices of the volume at end-diastole.
        es_mask: Class indices of the volume at end-systole.
        names: Class names by index, for which `is_cardiac` is true.
        spacing: Millimeters per voxel along the three axes.

    Returns:
        Values by measure, such as `LV_EDV_ml`. The ejection fraction of a ventricle that is empty at end-diastole
        is None.
    """
    if not is_cardiac(names):
        raise ValueError(f"cardiac measures need the classes RV, myocardium and LV: got {list(names)}")
    if spacing is None or len(spacing) != 3:
        raise ValueError(f"cardiac measures need volumes with a known spacing: got spacing={spacing}")
    lowercase_names = [name.lower() for name in names]
    ed_sizes = structure_sizes(ed_mask, lowercase_names, spacing)
    es_sizes = structure_sizes(es_mask, lowercase_names, spacing)
    measures: CardiacMeasures = {}
    for ventricle in ("LV", "RV"):
        ed_volume = ed_sizes[f"{ventricle.lower()}_ml"]
        es_volume = es_sizes[f"{ventricle.lower()}_ml"]
        measures[f"{ventricle}_EDV_ml"] = ed_volume
        measures[f"{ventricle}_ESV_ml"] = es_volume
        measures[f"{ventricle}_EF_percent"] = 100 * (ed_volume - es_volume) / ed_volume if ed_volume else None
    measures["myocardial_mass_g"] = ed_sizes["myocardium_ml"] * _MYOCARDIUM_GRAMS_PER_ML
    return measures


def cardiac_errors(
    predicted: Mapping[str, CardiacMeasures], true: Mapping[str, CardiacMeasures]
) -> dict[str, Agreement]:
    """Return the Bland-Altman statistics of each cardiac measure.

    Args:
        predicted: The `cardiac_measures` of the predictions, by patient.
        true: The `cardiac_measures` of the ground truth, for the same patients.
    """
    if unpaired_patients := sorted(predicted.keys() ^ true.keys()):
        raise ValueError(f"predicted and true must have the same patients: only one has {unpaired_patients}")
    agreements = {}
    for measure in next(iter(true.values()), {}):
        pairs = {
            patient: MeasurePair(predicted=predicted[patient][measure], true=true[patient][measure]) for patient in true
        }
        agreements[measure] = compute_agreement(pairs)
    return agreements


def get_defined_pairs(pairs: Mapping[str, MeasurePair]) -> dict[str, tuple[float, float]]:
    """Return the predicted and the true value of each pair that has both.

    Args:
        pairs: One measure's values, by case or patient name.
    """
    return {
        name: (pair["predicted"], pair["true"])
        for name, pair in pairs.items()
        if pair["predicted"] is not None and pair["true"] is not None
    }


def compute_agreement(pairs: Mapping[str, MeasurePair]) -> Agreement:
    """Return the Bland-Altman statistics of one measure.

    Args:
        pairs: The measure's values, by case or patient name.
    """
    errors = [predicted - true for predicted, true in get_defined_pairs(pairs).values()]
    return Agreement(
        mae=fmean(map(abs, errors)) if errors else None,
        bias=fmean(errors) if errors else None,
        limits=[fmean(errors) + z_score * stdev(errors) for z_score in (-1.96, 1.96)] if len(errors) > 1 else None,
        undefined=len(pairs) - len(errors),
        cases=dict(pairs),
    )
