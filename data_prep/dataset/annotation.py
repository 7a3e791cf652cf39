"""Combines a staged case's masks and corrections into one file of class indices."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep.dataset.staging import StagedCase, StagedMask
from data_prep.errors import InputError
from data_prep.io import extensions
from data_prep.io.nifti import write_nifti
from data_prep.io.png import write_png
from data_prep.labels.decoding import decode_mask
from data_prep.labels.mask_source import get_source_path
from data_prep.labels.options import ReadOptions
from data_prep.labels.partial import UNLABELED_INDEX, PartialLabels
from data_prep.labels.slices import count_per_slice, create_slice_mask, find_annotated_slices
from data_prep.labels.writer import get_mask_path
from data_prep.rounds import Correction

# Class indices, and the voxels that have ground truth, or None if all do.
type _Annotation = tuple[np.ndarray, np.ndarray | None]


def _decode(mask: StagedMask, staged: StagedCase, labels: PartialLabels, options: ReadOptions) -> _Annotation:
    array = np.frombuffer(zlib.decompress(mask.file.read_bytes()), dtype=mask.dtype)
    array = array.reshape(-1, *staged.grid.shape, order="F")
    return labels.split_annotated(decode_mask(array, mask.statistics, labels.stored, options)[0])


def _intersect(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return second if first is None else first if second is None else first & second


def _merge_source_masks(staged: StagedCase, labels: PartialLabels, options: ReadOptions) -> _Annotation:
    first_mask, *other_masks = (mask for mask in staged.masks if mask.correction is None)
    merged, annotated = _decode(first_mask, staged, labels, options)
    for mask in other_masks:
        indices, mask_annotated = _decode(mask, staged, labels, options)
        if ((merged != indices) & (merged > 0) & (indices > 0)).any():
            raise InputError(
                f"{mask.statistics.path}: assigns pixels to another class than {first_mask.statistics.path} "
                "does. Merge the two in an editor."
            )
        merged = np.maximum(merged, indices)
        annotated = _intersect(annotated, mask_annotated)
    return merged, None if annotated is None else annotated | (merged > 0)


def _match_round(staged: StagedCase, indices: np.ndarray) -> Correction | None:
    """Return a source mask as a correction if it is a draft that was moved among the masks."""
    case = staged.source_case
    path = case.masks[0]
    if not isinstance(path, Path) or extensions.get_extension(path) not in extensions.IMAGE:
        return None
    for labeling_round in reversed(case.rounds):
        pick = labeling_round.picks[case.name]
        is_within_pick = pick.axis is None or not np.delete(count_per_slice(indices, pick.axis), pick.slices).any()
        if is_within_pick and path.stat().st_mtime_ns >= labeling_round.created_ns:
            is_stored = any(other.path.read_bytes() == path.read_bytes() for other in case.corrections)
            return Correction(path, labeling_round, pick, is_new=not is_stored)
    return None


def _apply_pick(
    staged: StagedCase, annotation: _Annotation, correction: Correction, accept_drafts: bool
) -> _Annotation:
    """Return the annotation restricted to the picked slices and any others that were drawn."""
    indices, annotated = annotation
    pick = correction.pick
    if correction.is_new:
        checksums = pick.compute_checksums(indices)
        if (unchanged_count := len(set(checksums) & set(pick.draft_checksums))) and not accept_drafts:
            subject = "is" if pick.axis is None else f"{unchanged_count} of its {len(pick.slices)} picked slice(s) are"
            raise InputError(
                f"{correction.path}: {subject} still the model's draft. Correct the file, or delete it to skip the "
                "case. If you checked it and it is right, pass --accept-drafts."
            )
        staged.new_corrections.append(correction)
        staged.empty_pick_count += max(len(pick.slices), 1) - len(checksums)
    if pick.axis is None:
        return annotation
    drawn_slices = np.flatnonzero(count_per_slice(indices, pick.axis))
    return indices, _intersect(annotated, create_slice_mask(indices.shape, pick.axis, [*pick.slices, *drawn_slices]))


def _list_annotations(
    staged: StagedCase, labels: PartialLabels, options: ReadOptions, accept_drafts: bool
) -> list[_Annotation]:
    """Return the case's annotations. Where they overlap, the later one holds."""
    annotations = [
        _apply_pick(staged, _decode(mask, staged, labels, options), mask.correction, accept_drafts)
        for mask in staged.masks
        if mask.correction
    ]
    if not staged.source_case.masks:
        return annotations
    indices, annotated = _merge_source_masks(staged, labels, options)
    if correction := _match_round(staged, indices):
        return [*annotations, _apply_pick(staged, (indices, annotated), correction, accept_drafts)]
    if annotated is None or options.sparse_slices:
        path = get_source_path(staged.source_case.masks[0])
        annotated = _intersect(
            annotated, find_annotated_slices(indices, staged.grid.spacing, options.sparse_slices, path)
        )
    return [*annotations, (indices, annotated)]


def write_annotation(staged: StagedCase, labels: PartialLabels, options: ReadOptions, accept_drafts: bool) -> None:
    """Write a case's class indices, and set its `label`, `class_pixel_counts` and `is_partial`.

    A case without any annotated voxel becomes unlabeled.

    Args:
        staged: A case with at least one mask or correction.
        labels: The classes.
        options: How to decode values without a class, and empty slices.
        accept_drafts: Whether an unchanged model draft counts as ground truth.
    """
    annotations = _list_annotations(staged, labels, options, accept_drafts)
    mask = annotations[-1][0]
    unlabeled_count = 0
    if annotations[-1][1] is not None:
        if len(labels.classes) > UNLABELED_INDEX:
            raise InputError(f"{staged.masks[0].statistics.path}: partial labels allow {UNLABELED_INDEX - 1} classes.")
        mask = np.full_like(mask, UNLABELED_INDEX)
        for indices, annotated in annotations:
            np.copyto(mask, indices, where=True if annotated is None else annotated)
        unlabeled_count = int(np.count_nonzero(mask == UNLABELED_INDEX))
    if unlabeled_count == mask.size:
        staged.source_case = replace(staged.source_case, masks=(), corrections=())
        return
    staged.is_partial = unlabeled_count > 0
    staged.label = get_mask_path(staged.grid, staged.masks[0].file)
    if staged.grid.affine is None:
        write_png(mask[None], staged.label, pixel_spacing=staged.grid.pixel_spacing)
    else:
        write_nifti(mask[None], staged.grid, staged.label)
    is_foreground = (mask > 0) & (mask != UNLABELED_INDEX) if staged.is_partial else mask > 0
    staged.class_pixel_counts = np.bincount(mask[is_foreground], minlength=len(labels.classes))
    staged.class_pixel_counts[0] = mask.size - unlabeled_count - staged.class_pixel_counts.sum()
