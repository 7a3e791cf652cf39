"""Read MetaImage and NRRD, including the segment table of 3D Slicer."""

import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from data_prep.errors import InputError
from data_prep.io.scan import LPS_TO_RAS, Scan, get_spacing
from data_prep.io.segment import Segment
from data_prep.io.units import get_millimeters_per_unit
from data_prep.io.validation import check_size

_MAX_HEADER_BYTES = 2**20


def read_itk(path: Path) -> tuple[Scan, list[Segment]]:
    """Return a volume and its 3D Slicer segments, if any.

    Args:
        path: A MetaImage or NRRD file.
    """
    is_nrrd = path.suffix.lower() not in (".mha", ".mhd")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.ReadImageInformation()
    size = reader.GetSize()
    component_count = reader.GetNumberOfComponents()
    check_size(path, (*size, component_count) if component_count > 1 else size)
    if len(size) > 4 or (len(size) == 4 and component_count > 1):
        raise InputError(f"{path}: has both frames and channels. Save one file per frame.")
    image = reader.Execute()
    array = sitk.GetArrayFromImage(image).T
    if len(size) == 4:
        array = np.moveaxis(array, -1, 0)
    elif component_count == 1:
        array = array[None]
    if len(size) == 2:
        array = array[..., None]

    unscaled_affine = _get_affine(image)
    affine = unscaled_affine
    if is_nrrd:
        affine = _convert_to_millimeters(affine, path)
    # ITK ignores the units, so masks that were drawn with it repeat the unscaled numbers.
    alternatives = () if np.array_equal(affine, unscaled_affine) else (unscaled_affine,)
    return Scan(array, get_spacing(affine), affine, path, alternative_affines=alternatives), _get_segments(image)


def _get_affine(image: sitk.Image) -> np.ndarray:
    dimension = image.GetDimension()
    axis_count = min(dimension, 3)
    direction = np.reshape(image.GetDirection(), (dimension, dimension))[:axis_count, :axis_count]
    lps_affine = np.eye(4)
    lps_affine[:axis_count, :axis_count] = direction * image.GetSpacing()[:axis_count]
    lps_affine[:axis_count, 3] = image.GetOrigin()[:axis_count]
    return LPS_TO_RAS @ lps_affine


def _convert_to_millimeters(affine: np.ndarray, path: Path) -> np.ndarray:
    """Return the affine scaled by the NRRD field `space units` or `units`, which SimpleITK does not expose."""
    with path.open("rb") as file:
        header = re.split(rb"\n\r?\n", file.read(_MAX_HEADER_BYTES), maxsplit=1)[0]
    # The micro sign is written in UTF-8 or in Latin-1.
    text = re.sub(rb"\xc2?\xb5", b"u", header).decode(errors="replace")
    field = re.search(r"^(?:space ?)?units: (.*)", text, re.MULTILINE | re.IGNORECASE)
    units = re.findall(r'"([^"]*)"', field[1]) if field else []
    scales = [scale for unit in units if (scale := get_millimeters_per_unit(unit))][:3]
    return np.diag([*scales, 1.0, 1.0, 1.0, 1.0][:4]) @ affine


def _get_segments(image: sitk.Image) -> list[Segment]:
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    segments: list[Segment] = []
    while (prefix := f"Segment{len(segments)}_") + "Name" in fields:
        # Before Slicer 4.11, each segment had its own layer and no label value.
        default_layer = 0 if prefix + "LabelValue" in fields else len(segments)
        layer = int(fields.get(prefix + "Layer", default_layer))
        value = int(fields.get(prefix + "LabelValue", 1))
        segments.append(Segment(fields[prefix + "Name"].strip(), value, layer))
    return segments
