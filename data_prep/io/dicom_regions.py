"""Read the segments of a DICOM Segmentation and the ROIs of an RT Structure Set."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import pixel_array

from data_prep.errors import InputError
from data_prep.io.dicom_pixels import get_frame_attribute, get_frame_count
from data_prep.io.dicom_planes import Plane, get_plane, has_position
from data_prep.io.dicom_references import get_image_uids, list_items
from data_prep.io.scan import LPS_TO_RAS, Scan, get_spacing
from data_prep.io.segment import Region
from data_prep.io.validation import check_size

# How far a frame or a contour may lie from a slice, as a fraction of the distance between slices.
_SLICE_TOLERANCE = 0.25
_CLOSED_CONTOURS = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_OTHER_GRID_REMEDY = "Use the series that it was drawn on; of several channels, list that one first."


def read_dicom_regions(
    path: Path, like: Scan | None = None, instance_uids: Collection[str] = ()
) -> tuple[Scan, list[Region]]:
    """Return a grid, whose array holds no values, and the regions on it.

    Args:
        path: A DICOM Segmentation, which has a grid of its own that may be cropped, or an RT Structure Set.
        like: The annotated image. An RT Structure Set needs it, and takes its grid.
        instance_uids: If given, the frames and contours on other images are omitted.
    """
    dataset = pydicom.dcmread(path, force=True)
    if dataset.get("Modality") == "SEG":
        return _read_segments(dataset, path, like, instance_uids)
    if dataset.get("Modality") != "RTSTRUCT":
        raise InputError(f"{path}: is neither a DICOM SEG nor an RTSTRUCT. Save the mask as one, or as NIfTI.")
    if like is None or like.affine is None:
        raise InputError(f"{path}: is an RT Structure Set, which has no grid. Put its series in the same directory.")
    return replace(like, path=path), _read_rois(dataset, path, like, instance_uids)


def _is_selected(item: pydicom.Dataset, instance_uids: Collection[str]) -> bool:
    return not instance_uids or not get_image_uids(item).isdisjoint(instance_uids)


def _read_segments(
    dataset: pydicom.Dataset, path: Path, like: Scan | None, instance_uids: Collection[str]
) -> tuple[Scan, list[Region]]:
    groups = dataset.PerFrameFunctionalGroupsSequence
    frames = [frame for frame in range(get_frame_count(dataset)) if _is_selected(groups[frame], instance_uids)]
    is_2d = not has_position(dataset)
    if is_2d:
        if len({uid for frame in frames for uid in get_image_uids(groups[frame])}) > 1:
            raise InputError(f"{path}: segments several 2D images. Save one segmentation per image.")
        affine, slice_indices = None, [0] * len(frames)
    else:
        affine, slice_indices = _place_frames([get_plane(dataset, path, frame) for frame in frames], path, like)
    shape = (max(slice_indices) + 1, dataset.Rows, dataset.Columns)
    check_size(path, shape[::-1], is_2d)
    is_label_map = dataset.SegmentationType == "LABELMAP"
    threshold = dataset.MaximumFractionalValue / 2 if dataset.SegmentationType == "FRACTIONAL" else 0
    numbers = [
        get_frame_attribute(dataset, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
        for frame in frames
    ]

    def rasterize(number: int) -> np.ndarray:
        mask = np.zeros(shape, bool)
        for frame, slice_index, frame_number in zip(frames, slice_indices, numbers, strict=True):
            if is_label_map:
                mask[slice_index] |= _decode_frame(dataset, frame) == number
            elif frame_number == number:
                mask[slice_index] |= _decode_frame(dataset, frame) > threshold
        return mask[0] if is_2d else mask.T

    regions = [Region(name, partial(rasterize, number), number) for number, name in _name_segments(dataset).items()]
    array = np.broadcast_to(np.uint8(0), (1, *(shape[1:] if is_2d else shape[::-1])))
    return Scan(array, None if affine is None else get_spacing(affine), affine, path), regions


def _name_segments(dataset: pydicom.Dataset) -> dict[int, str]:
    """Return each segment's label, or its coded type if only those tell the segments apart."""
    segments = {item.SegmentNumber: item for item in dataset.SegmentSequence if item.SegmentNumber}
    labels = {number: str(item.get("SegmentLabel") or "").strip() for number, item in segments.items()}
    meanings = {
        number: "".join(str(code.CodeMeaning) for code in list_items(item, "SegmentedPropertyTypeCodeSequence"))
        for number, item in segments.items()
    }
    names = max(labels, meanings, key=lambda names: len(set(names.values()) - {""}))
    return {number: name or f"Segment_{number}" for number, name in names.items()}


def _decode_frame(dataset: pydicom.Dataset, frame: int) -> np.ndarray:
    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return pixel_array(dataset, index=frame)
    # Frames of single bits do not start at byte boundaries.
    pixel_count = dataset.Rows * dataset.Columns
    offset, bit = divmod(frame * pixel_count, 8)
    packed = np.frombuffer(dataset.PixelData, np.uint8, (bit + pixel_count + 7) // 8, offset)
    return np.unpackbits(packed, bitorder="little")[bit : bit + pixel_count].reshape(dataset.Rows, dataset.Columns)


def _place_frames(planes: Sequence[Plane], path: Path, like: Scan | None) -> tuple[np.ndarray, list[int]]:
    """Return the affine of the volume that the frames span, and the slice index of each. Empty slices have none."""
    normal = planes[0].normal
    positions = np.array([plane.position for plane in planes])
    depths = positions @ normal
    if like is not None and like.affine is not None:
        axes = (LPS_TO_RAS @ like.affine)[:3, :3].T
        step = axes[np.argmax(np.abs(axes @ normal) / np.linalg.norm(axes, axis=1))]
        step = step * np.sign(step @ normal)
    else:
        gaps = np.diff(np.unique(depths.round(2)))
        step = normal * (gaps.min() if len(gaps) else planes[0].thickness)
    origin = positions[depths.argmin()]
    indices = np.rint((depths - depths.min()) / (step @ normal))
    lps_affine = np.eye(4)
    lps_affine[:3] = np.column_stack([*planes[0].steps, step, origin])
    deviations = np.linalg.solve(lps_affine[:3, :3], (positions - origin - np.outer(indices, step)).T)
    if np.abs(deviations).max() > _SLICE_TOLERANCE:
        raise InputError(f"{path}: its frames do not lie on the slices of the image. {_OTHER_GRID_REMEDY}")
    return LPS_TO_RAS @ lps_affine, indices.astype(int).tolist()


def _read_rois(dataset: pydicom.Dataset, path: Path, like: Scan, instance_uids: Collection[str]) -> list[Region]:
    contours_by_number = {
        item.ReferencedROINumber: item.get("ContourSequence") or []
        for item in list_items(dataset, "ROIContourSequence")
    }
    regions = []
    for roi in list_items(dataset, "StructureSetROISequence"):
        contours = contours_by_number.get(roi.ROINumber, [])
        closed_contours = [contour for contour in contours if contour.ContourGeometricType in _CLOSED_CONTOURS]
        if closed_contours or not contours:  # Markers and isocenters are points.
            name = str(roi.get("ROIName") or "").strip() or f"Segment_{roi.ROINumber}"
            selected = [contour for contour in closed_contours if _is_selected(contour, instance_uids)]
            regions.append(Region(name, partial(_fill_contours, selected, like, path, name), int(roi.ROINumber)))
    return regions


def _fill_contours(contours: Sequence[pydicom.Dataset], like: Scan, path: Path, name: str) -> np.ndarray:
    """Return the voxels whose centers lie in an odd number of contours, so that an inner contour is a hole."""
    from data_prep.io.contours import fill_polygon

    assert like.affine is not None
    to_indices = np.linalg.inv(LPS_TO_RAS @ like.affine)
    mask = np.zeros(like.shape, bool, order="F")
    for contour in contours:
        vertices = np.array(contour.ContourData, dtype=float).reshape(-1, 3) @ to_indices[:3, :3].T + to_indices[:3, 3]
        if len(vertices) < 3:
            continue
        axis = int(np.argmin(np.ptp(vertices, axis=0)))
        index = round(vertices[:, axis].mean())
        if np.abs(vertices[:, axis] - index).max() > _SLICE_TOLERANCE or not 0 <= index < like.shape[axis]:
            raise InputError(
                f"{path}: {name!r} has a contour that lies on no slice of {like.path}. {_OTHER_GRID_REMEDY}"
            )
        plane = np.moveaxis(mask, axis, 0)[index]
        plane[fill_polygon(np.delete(vertices, axis, axis=1), plane.shape)] ^= True
    return mask
