"""Write predictions as files that overlay their input."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.io.atomic import write_atomically
from data_prep.io.scan import Scan
from data_prep.io.segment import SegmentDescription
from data_prep.labels.label_map import Labels, to_rgb
from data_prep.labels.terminology import describe_segments

PROBABILITIES_SUFFIX = "_probabilities"
SEG_SUFFIX = ".seg.dcm"
RTSTRUCT_SUFFIX = ".rtstruct.dcm"
SLICER_SUFFIX = ".seg.nrrd"
# Of every file that a prediction can have.
OUTPUT_SUFFIXES = (
    *(".png", ".nii.gz", SEG_SUFFIX, RTSTRUCT_SUFFIX, SLICER_SUFFIX),
    *(f"{PROBABILITIES_SUFFIX}.npy", f"{PROBABILITIES_SUFFIX}.nii.gz"),
)


@dataclass(frozen=True)
class WriteOptions:
    """The files that accompany a mask.

    Args:
        rtstruct: Write `stem.rtstruct.dcm`, an RT Structure Set, for a DICOM volume.
        seg_nrrd: Write `stem.seg.nrrd`, a 3D Slicer segmentation.
        segments: The result of `describe_segments`. By default, it follows from the class names.
    """

    rtstruct: bool = False
    seg_nrrd: bool = False
    segments: tuple[SegmentDescription, ...] = ()


def get_mask_path(like: Scan, stem: Path) -> Path:
    """Return the path that `write_mask` writes: `stem.png` for a 2D image, `stem.nii.gz` for a volume.

    Args:
        like: The input image.
        stem: The output path without an extension.
    """
    return Path(f"{stem}.png" if like.affine is None else f"{stem}.nii.gz")


def write_mask(mask: np.ndarray, like: Scan, stem: Path, labels: Labels, options: WriteOptions | None = None) -> Path:
    """Write a mask in the user's values. A DICOM volume also gets `stem.seg.dcm`, a DICOM Segmentation.

    Args:
        mask: Class indices of shape (F, *spatial), where F is 1 or the number of frames of a cine.
        like: The input image, whose geometry the mask takes.
        stem: The output path without an extension.
        labels: The value of each class.
        options: The other files to write.

    Returns:
        The path of the PNG or NIfTI file.
    """
    mask = _validate_shape(mask, like).astype(np.uint8, copy=False)
    path = get_mask_path(like, stem)
    with write_atomically(path) as temporary_path:
        if like.affine is None:
            _write_png_mask(mask, like, labels, temporary_path)
        else:
            from data_prep.io.nifti import write_nifti

            write_nifti(labels.get_numeric_values()[mask], like, temporary_path)
    _write_described_masks(mask, like, stem, labels, options or WriteOptions())
    return path


def _write_described_masks(mask: np.ndarray, like: Scan, stem: Path, labels: Labels, options: WriteOptions) -> None:
    """Write the formats that name their segments. None of them holds a cine."""
    segments = options.segments or describe_segments(labels)
    is_dicom_volume = bool(like.dicom_planes) and len(mask) == 1
    if options.seg_nrrd and len(mask) == 1:
        from data_prep.io.itk import write_slicer_segmentation

        # The background of a segmentation is always 0.
        values = labels.get_numeric_values()
        values = np.arange(len(labels), dtype=np.uint8) if values[0] else values
        segments_by_value = dict(zip(values[1:].tolist(), segments, strict=True))
        with write_atomically(Path(f"{stem}{SLICER_SUFFIX}")) as temporary_path:
            write_slicer_segmentation(values[mask[0]], like, segments_by_value, temporary_path)
    elif options.seg_nrrd:
        print(f"{like.path}: gets no {SLICER_SUFFIX}, because it is a cine.", file=sys.stderr)
    if is_dicom_volume:
        from data_prep.io.dicom_seg import write_segmentation

        with write_atomically(Path(f"{stem}{SEG_SUFFIX}")) as temporary_path:
            write_segmentation(mask[0], like, segments, temporary_path)
    if options.rtstruct and is_dicom_volume:
        from data_prep.io.rtstruct import write_structure_set

        with write_atomically(Path(f"{stem}{RTSTRUCT_SUFFIX}")) as temporary_path:
            write_structure_set(mask[0], like, segments, temporary_path)
    elif options.rtstruct:
        print(f"{like.path}: gets no RT Structure Set, because it is not one DICOM volume.", file=sys.stderr)


def write_probabilities(probabilities: np.ndarray, like: Scan, stem: Path) -> Path:
    """Write class probabilities as float32.

    Args:
        probabilities: Values of shape (K, *spatial).
        like: The input image, whose geometry the file takes.
        stem: The output path without an extension.

    Returns:
        `stem_probabilities.npy` for a 2D image, or the 4D `stem_probabilities.nii.gz` for a volume.
    """
    probabilities = _validate_shape(probabilities, like).astype(np.float32, copy=False)
    extension = ".npy" if like.affine is None else ".nii.gz"
    path = Path(f"{stem}{PROBABILITIES_SUFFIX}{extension}")
    with write_atomically(path) as temporary_path:
        if like.affine is None:
            np.save(temporary_path, probabilities)
        else:
            from data_prep.io.nifti import write_nifti

            write_nifti(probabilities, like, temporary_path)
    return path


def _validate_shape(array: np.ndarray, like: Scan) -> np.ndarray:
    array = np.asarray(array)
    if array.shape[1:] != like.shape:
        raise ValueError(f"an array of shape {array.shape} is not channel-first on a grid of {like.shape}")
    return array


def _write_png_mask(mask: np.ndarray, like: Scan, labels: Labels, path: Path) -> None:
    from data_prep.io.png import write_png

    if all(isinstance(value, int) for value in labels.values):
        write_png(labels.get_numeric_values()[mask], path, pixel_spacing=like.pixel_spacing)
        return
    colors = np.array([to_rgb(value) for value in labels.values], dtype=np.uint8)
    if labels.palette:
        palette = np.zeros((256, 3), dtype=np.uint8)
        palette[list(labels.palette)] = colors
        write_png(np.array(labels.palette, dtype=np.uint8)[mask], path, palette, like.pixel_spacing)
    else:
        write_png(np.moveaxis(colors[mask[0]], -1, 0), path, pixel_spacing=like.pixel_spacing)
