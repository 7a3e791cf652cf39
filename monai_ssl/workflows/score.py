"""Score predicted mask files against ground-truth files."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_prep.errors import InputError, raise_if_errors
from data_prep.io.extensions import IMAGE_2D, get_extension
from data_prep.io.reader import read_image
from data_prep.io.scan import Scan
from data_prep.labels.class_spec import ClassSpec, join_fields, parse_classes
from data_prep.labels.classes import find_labels
from data_prep.labels.label_map import Labels, Value, to_rgb
from data_prep.labels.mask_source import MaskSource, get_source_path
from data_prep.labels.options import ReadOptions
from data_prep.labels.partial import PartialLabels
from data_prep.labels.reader import read_mask
from data_prep.labels.segments import has_named_segments
from data_prep.labels.slices import find_annotated_slices
from data_prep.labels.source_reader import is_dicom_annotation, read_mask_source
from data_prep.labels.statistics import MaskStatistics, compute_statistics
from data_prep.parallel import map_collecting_errors
from data_prep.source_dataset import SourceCase
from data_prep.sources.groups import assign_groups_by_pattern, infer_groups
from data_prep.sources.mask_pairs import MaskPair, pair_masks
from data_prep.sources.names import create_mask_naming
from monai_ssl.metrics import CaseScores, ScoreSummary, score_case, summarize

# A 3D Slicer segmentation may be cropped, and a TIFF stack may have no spacing.
_INCOMPLETE_GRID_EXTENSIONS = (".seg.nrrd", ".tif", ".tiff")


def score(
    predictions: str | Path,
    truths: str | Path,
    mask_suffix: str | None = None,
    *,
    classes: str | Sequence[str] | Mapping[Value, str] | None = None,
    group_pattern: str | None = None,
    allow_missing: bool | None = False,
    skip_bad: bool | None = False,
    **read_options: Any,
) -> ScoreSummary:
    """Score two mask files, or two directories of masks paired by name.

    The classes are those of the true masks. If the predictions have all of them and more, the others are scored as
    invented.

    Args:
        predictions: A predicted mask, or a directory of them.
        truths: A true mask, or a directory of them, which may also hold the images.
        mask_suffix: The suffix of the true masks' names, if it is not a usual one.
        classes: Class names, as for `prepare`.
        group_pattern: Finds the patient or video in a prediction's name. By default, it is inferred from the names.
        allow_missing: Exclude the cases that lack a prediction or a true mask, instead of raising an error.
        skip_bad: Exclude the cases whose files cannot be used, instead of raising an error.
        **read_options: The fields of `ReadOptions`, such as `trust_image_geometry`.

    Returns:
        The summary. Its key `excluded` gives the reason for each case that was not scored, if there is any.

    Raises:
        InputError: If a counterpart is missing, or a file is unreadable, on another grid or has unknown values.
    """
    read_options["segments"] = join_fields(read_options.get("segments") or "") or None
    options = ReadOptions(**{name: value for name, value in read_options.items() if value is not None})
    class_spec = parse_classes(classes)
    pairing = pair_masks(Path(predictions), Path(truths), create_mask_naming(mask_suffix, class_spec, options.segments))
    if not pairing.pairs:
        raise_if_errors([*pairing.ambiguous.values(), *pairing.unpaired.values()])
    if not allow_missing:
        raise_if_errors(list(pairing.unpaired.values()), "To score only the other cases, pass --allow-missing.")
    groups = _find_groups(pairing.pairs, group_pattern)

    cases, problems = _score_pairs(pairing.pairs, class_spec, options)
    problems = dict(sorted((problems | pairing.ambiguous).items()))
    if not cases or not skip_bad:
        raise_if_errors(list(problems.values()), "To score only the other cases, pass --skip-bad." if cases else "")
    for name, scores in cases.items():
        if group := groups[name]:
            scores["group"] = group
    summary = summarize(cases)
    if excluded := pairing.unpaired | problems:
        summary["excluded"] = excluded
    return summary


def _find_groups(pairs: Sequence[MaskPair], pattern: str | None) -> dict[str, str | None]:
    cases = [SourceCase(pair.name, (get_source_path(pair.prediction),)) for pair in pairs]
    if pattern is not None:
        assign_groups_by_pattern(cases, pattern)
        return {case.name: case.group for case in cases}
    # Ambiguous groups count too, because merging independent cases only widens the confidence interval.
    groups = zip(pairs, infer_groups(cases), strict=True)
    return {pair.name: group.name if group else pair.cine_name for pair, group in groups}


def _score_pairs(
    pairs: Sequence[MaskPair], classes: ClassSpec, options: ReadOptions
) -> tuple[dict[str, CaseScores], dict[str, str]]:
    """Return the scores of the usable pairs and the error messages of the others, both by name."""
    true_statistics, unreadable = _map_pairs(lambda pair: _read_statistics(pair.ground_truth, pair, options), pairs)
    pairs = [pair for pair in pairs if pair.name in true_statistics]
    if not pairs:
        return {}, unreadable
    statistics = list(true_statistics.values())

    def score_with(labels: Labels) -> tuple[dict[str, CaseScores], dict[str, str]]:
        cases, problems = _map_pairs(lambda pair: _score_pair(pair, labels, options), pairs)
        return cases, problems | unreadable

    try:
        labels = find_labels(statistics, classes)
    except InputError:
        # `classes` may name a class that only the predictions have.
        if extended_labels := _add_predicted_classes(statistics, pairs, classes, options):
            return score_with(extended_labels)
        raise
    if len(labels) == 1:  # All true masks are empty, so a finding of any class is false.
        labels = Labels((*labels.names, (*classes.get_foreground_names(), "foreground")[0]), (*labels.values, 1))
    cases, problems = score_with(labels)
    # Finding more classes reads every prediction again, so it waits until one is rejected.
    if len(cases) < len(pairs) and (extended_labels := _add_predicted_classes(statistics, pairs, classes, options)):
        return score_with(extended_labels)
    return cases, problems


def _add_predicted_classes(
    true_statistics: list[MaskStatistics], pairs: Sequence[MaskPair], classes: ClassSpec, options: ReadOptions
) -> Labels | None:
    """Return the classes of both sides if the predictions have all true values and more, and otherwise None."""
    predicted_statistics, _ = map_collecting_errors(
        lambda pair: _read_statistics(pair.prediction, pair, options), pairs
    )
    if has_named_segments(true_statistics) and not has_named_segments(predicted_statistics) and not classes.names:
        return None  # Named classes are numbered without gaps, so a missing one may have shifted the others.
    # Names without values need not fit either side alone.
    value_names = classes if classes.values else ClassSpec()
    try:
        true_values = set(map(to_rgb, find_labels(true_statistics, value_names).values))
        predicted_values = set(map(to_rgb, find_labels(predicted_statistics, value_names).values))
        return find_labels(true_statistics + predicted_statistics, classes) if true_values < predicted_values else None
    except InputError:
        return None


def _map_pairs[Result](
    function: Callable[[MaskPair], Result], pairs: Sequence[MaskPair]
) -> tuple[dict[str, Result], dict[str, str]]:
    """Return the results and the error messages, both by name."""
    named_results, problems = map_collecting_errors(lambda pair: (pair.name, function(pair)), pairs)
    results = dict(named_results)
    failed_names = [pair.name for pair in pairs if pair.name not in results]
    return results, dict(zip(failed_names, problems, strict=True))


def _read_statistics(source: MaskSource, pair: MaskPair, options: ReadOptions) -> MaskStatistics:
    return compute_statistics(read_mask_source(source, options, _read_dicom_grid(pair, options)), options)


def _read_dicom_grid(pair: MaskPair, options: ReadOptions) -> Scan | None:
    """Return the grid that a DICOM annotation lacks, from the other mask or the series. Without one, return None."""
    complete_masks = [source for source in (pair.prediction, pair.ground_truth) if not is_dicom_annotation(source)]
    if len(complete_masks) == 2:
        return None
    if pair.image:
        return read_image(pair.image)
    if not complete_masks:
        raise InputError(
            f"{pair.prediction} and {pair.ground_truth}: neither has the grid of its image. "
            "Put the DICOM series in the directory of the true masks."
        )
    return read_mask_source(complete_masks[0], options).scan


def _score_pair(pair: MaskPair, labels: Labels, options: ReadOptions) -> CaseScores:
    grid = _read_dicom_grid(pair, options)
    prediction = (
        read_mask(pair.prediction, labels, grid, options) if grid else _read_reference_prediction(pair, labels, options)
    )
    ground_truth = read_mask(pair.ground_truth, labels, prediction, options)
    if prediction is None:
        prediction = read_mask(pair.prediction, labels, ground_truth, options)
    spacing = prediction.measurement_spacing or (read_image(pair.image).pixel_spacing if pair.image else None)
    partial_labels = PartialLabels.from_labels(labels)
    predicted_indices, _ = partial_labels.split_annotated(prediction.array[0])
    true_indices, annotated = partial_labels.split_annotated(ground_truth.array[0])
    if annotated is None or options.sparse_slices:
        slices = find_annotated_slices(
            true_indices, ground_truth.spacing, options.sparse_slices, get_source_path(pair.ground_truth)
        )
        if slices is not None:
            annotated = np.broadcast_to(slices, true_indices.shape) if annotated is None else annotated & slices
    if annotated is not None and not annotated.any():
        raise InputError(f"{pair.ground_truth}: has no annotated voxel. Remove the case.")
    return score_case(predicted_indices, true_indices, partial_labels.classes.names, spacing, annotated)


def _read_reference_prediction(pair: MaskPair, labels: Labels, options: ReadOptions) -> Scan | None:
    """Return the prediction if its grid is the image's and the true mask's may not be, and otherwise None."""
    predicted_extension = get_extension(get_source_path(pair.prediction))
    true_extension = get_extension(get_source_path(pair.ground_truth))
    if predicted_extension in _INCOMPLETE_GRID_EXTENSIONS:
        return None
    is_2d_saved_as_volume = predicted_extension in IMAGE_2D and true_extension not in IMAGE_2D
    if true_extension in _INCOMPLETE_GRID_EXTENSIONS or is_2d_saved_as_volume:
        return read_mask(pair.prediction, labels, options=options)
    if not options.trust_image_geometry:
        return None
    prediction = read_mask(pair.prediction, labels, options=options)
    # A unit spacing is the placeholder of a file that was saved without its geometry.
    return None if prediction.spacing and np.allclose(prediction.spacing, 1) else prediction
