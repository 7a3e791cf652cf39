"""The text that describes a prepared dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from data_prep.dataset.staging import StagedCase
from data_prep.errors import format_name_list
from data_prep.io.scan import format_size
from data_prep.labels.label_map import Labels, format_label_value
from data_prep.source_dataset import SourceDataset

SUMMARY = "summary.txt"
EXCLUDED = "excluded.txt"

_MIN_USUAL_BACKGROUND_FRACTION = 0.25
_EMPTY_SPLIT_NOTES = {
    "unlabeled": "There are no unlabeled cases, so training can only be supervised.",
    "validation": "There are no validation cases, so training cannot report a score.",
    "test": "There are no test cases; --test holds some out for a final score.",
}


def write_summary(
    splits: Mapping[str, Sequence[StagedCase]], labels: Labels, source: SourceDataset, directory: Path
) -> None:
    """Write `SUMMARY`, and `EXCLUDED` with every name that the summary abbreviates.

    Args:
        splits: The cases of each split, with their masks written.
        labels: The classes.
        source: Provides the notes and the excluded names.
        directory: The output directory.
    """
    cases = [case for members in splits.values() for case in members]
    pixel_counts = _stack_pixel_counts(cases).reshape(-1, len(labels))
    pixel_fractions = pixel_counts.sum(axis=0) / max(pixel_counts.sum(), 1)
    notes = [*source.notes, *format_exclusions(source.excluded)]
    if source.excluded:
        notes.append(f"{EXCLUDED} lists all of them.")
    if splits["training"]:
        notes += [note for split, note in _EMPTY_SPLIT_NOTES.items() if not splits[split]]
        notes += _get_training_notes(splits["training"], labels)
    else:
        notes.append("No training case has a mask yet. `monai-ssl suggest` picks the first ones to label.")
    if partial_count := sum(case.is_partial for case in cases if case.label):
        notes.append(f"{partial_count} masks are partial. The class table counts their annotated pixels only.")
    elif len(pixel_counts) and pixel_fractions[0] < _MIN_USUAL_BACKGROUND_FRACTION:
        notes.append("Little of the masks is background. Check on the contact sheet that they are not inverted.")
    sections = [
        _format_geometry(cases),
        _format_split_table(splits),
        _format_class_table(labels, pixel_fractions, np.count_nonzero(pixel_counts, axis=0)),
        notes,
    ]
    texts = {
        SUMMARY: "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n",
        EXCLUDED: "".join(f"{name}: {reason}\n" for reason, names in source.excluded.items() for name in names),
    }
    for name, text in texts.items():
        (directory / name).write_text(text, encoding="utf-8", errors="backslashreplace")


def format_exclusions(excluded: Mapping[str, Sequence[str]]) -> list[str]:
    """Return one line per reason for exclusion.

    Args:
        excluded: The names of files and cases, by reason.
    """
    return [f"Excluded ({reason}): {format_name_list(names)}." for reason, names in excluded.items()]


def _stack_pixel_counts(cases: Sequence[StagedCase]) -> np.ndarray:
    return np.array([case.class_pixel_counts for case in cases if case.class_pixel_counts is not None])


def _get_training_notes(cases: Sequence[StagedCase], labels: Labels) -> list[str]:
    notes = []
    if len(cases) == 1:
        notes.append("There is one labeled training case: expect a poor model, and label a few more.")
    totals = _stack_pixel_counts(cases).sum(axis=0)
    if absent_names := [name for name, total in zip(labels.names, totals, strict=True) if not total]:
        notes.append(f"No training mask holds {format_name_list(absent_names)}, so it cannot be learned.")
    return notes


def _format_geometry(cases: Sequence[StagedCase]) -> list[str]:
    is_2d = cases[0].grid.affine is None
    channel_counts = " or ".join(map(str, sorted({len(case.grid.array) for case in cases})))
    shapes = np.array([case.grid.shape for case in cases])
    sizes = [format_size(tuple(bound)) for bound in (shapes.min(axis=0), shapes.max(axis=0))]
    image_type = "2D images" if is_2d else "volumes"
    lines = [f"{len(cases)} {image_type}; channels {channel_counts}; size {_format_range(sizes)}"]
    spacings = np.array([case.grid.measurement_spacing for case in cases if case.grid.measurement_spacing])
    if len(spacings):
        bounds = ["x".join(f"{mm:.3g}" for mm in bound) for bound in (spacings.min(axis=0), spacings.max(axis=0))]
        lines.append(f"spacing {_format_range(bounds)} mm" + (f", in {len(spacings)} images" if is_2d else ""))
    return lines


def _format_range(bounds: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys(bounds))


def _format_split_table(splits: Mapping[str, Sequence[StagedCase]]) -> list[str]:
    lines = [f"{'split':<12}{'cases':>7}{'groups':>8}"]
    for split, cases in splits.items():
        group_count = len({case.source_case.group_name for case in cases})
        lines.append(f"{split:<12}{len(cases):>7}{group_count:>8}")
    return lines


def _format_class_table(labels: Labels, pixel_fractions: np.ndarray, mask_counts: np.ndarray) -> list[str]:
    width = max(12, *(len(name) + 2 for name in labels.names))
    lines = [f"{'class':<{width}}{'value':>7}{'pixels':>9}{'masks':>7}"]
    for name, value, fraction, count in zip(labels.names, labels.values, pixel_fractions, mask_counts, strict=True):
        lines.append(f"{name:<{width}}{format_label_value(value):>7}{fraction:>9.2%}{count:>7}")
    return lines
