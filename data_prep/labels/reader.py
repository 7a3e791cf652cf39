"""Read mask files as class indices."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep.errors import InputError, raise_if_errors
from data_prep.io.scan import Scan
from data_prep.labels.alignment import align_mask_to_image
from data_prep.labels.class_spec import NO_CLASS_NAMES, ClassSpec
from data_prep.labels.classes import find_labels
from data_prep.labels.decoding import decode_mask
from data_prep.labels.label_map import MAX_CLASSES, Labels
from data_prep.labels.mask_source import MaskSource
from data_prep.labels.options import DEFAULT_READ_OPTIONS, ReadOptions
from data_prep.labels.source_reader import read_mask_source
from data_prep.labels.statistics import MaskStatistics, compute_statistics
from data_prep.labels.stored import StoredMask
from data_prep.labels.values import map_values
from data_prep.parallel import map_collecting_errors


def read_mask(
    path: str | MaskSource,
    labels: Labels | None = None,
    like: Scan | None = None,
    options: ReadOptions = DEFAULT_READ_OPTIONS,
) -> Scan:
    """Return a mask as uint8 class indices of shape (1, *spatial).

    Args:
        path: The mask file, or another `MaskSource`.
        labels: The classes that the stored values encode. If None, the values are class indices already.
        like: The scan whose grid the mask must lie on. A mask with another axis order, or a cropped 3D Slicer
            segmentation, is aligned to it.
        options: How to read ambiguous files.
    """
    mask = read_mask_source(Path(path) if isinstance(path, str) else path, options, like, needs_spacing=like is None)
    if labels is None:
        indices = _get_stored_indices(mask)
    else:
        indices = decode_mask(mask.scan.array, compute_statistics(mask, options, labels), labels, options)
    scan = replace(mask.scan, array=indices)
    if like is not None:
        return align_mask_to_image(scan, like, options, may_be_cropped=bool(mask.segments))
    # The result is upright, like the predictions that are compared with it.
    return replace(scan, exif_orientation=1)


def read_mask_statistics(path: str | Path, options: ReadOptions = DEFAULT_READ_OPTIONS) -> MaskStatistics:
    """Return the class values of a mask file, as `find_labels` takes them.

    Args:
        path: The mask file.
        options: How to read ambiguous files.
    """
    return compute_statistics(read_mask_source(Path(path), options), options)


def infer_labels(
    paths: Iterable[str | Path], classes: ClassSpec = NO_CLASS_NAMES, options: ReadOptions = DEFAULT_READ_OPTIONS
) -> Labels:
    """Return the label map of a set of mask files. One `InputError` names all invalid files.

    Args:
        paths: The mask files.
        classes: The user's class names.
        options: How to read ambiguous files.
    """
    statistics, errors = map_collecting_errors(lambda path: read_mask_statistics(path, options), paths)
    raise_if_errors(errors)
    return find_labels(statistics, classes)


def _get_stored_indices(mask: StoredMask) -> np.ndarray:
    array = mask.scan.array
    if mask.palette:
        return map_values(array, mask.palette)
    if mask.is_fractional or len(array) > 1 or array.max() >= MAX_CLASSES:
        raise InputError(f"{mask.path}: does not contain class indices. Prepare the dataset again.")
    return array.astype(np.uint8, copy=False)
