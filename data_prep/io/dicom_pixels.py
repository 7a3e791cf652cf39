"""Decode the pixel data of a DICOM file to modality values."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array
from pydicom.uid import ImplicitVRLittleEndian, JPEGExtended12Bit

from data_prep.io.validation import convert_decoder_errors


def get_frame_count(header: pydicom.Dataset) -> int:
    """Return the number of frames.

    Args:
        header: A classic or multi-frame file.
    """
    return int(header.get("NumberOfFrames") or 1)


def get_frame_attribute(header: pydicom.Dataset, frame: int, group: str, keyword: str, default: Any = None) -> Any:
    """Return an attribute of one frame.

    Args:
        header: A classic or enhanced file.
        frame: The frame's index.
        group: The keyword of the functional group that has the attribute in an enhanced file.
        keyword: The attribute's keyword.
        default: The result if the attribute is absent or empty.
    """
    per_frame_groups = header.get("PerFrameFunctionalGroupsSequence") or []
    for item in (*per_frame_groups[frame : frame + 1], *header.get("SharedFunctionalGroupsSequence", [])):
        if item.get(group) and item.get(group)[0].get(keyword) is not None:
            return item.get(group)[0].get(keyword)
    return default if header.get(keyword) is None else header.get(keyword)


def read_frames(file: Path) -> Iterator[np.ndarray]:
    """Decode a file and apply its palette, Modality LUT or rescaling.

    Args:
        file: A DICOM image.

    Yields:
        Each frame as (C, rows, columns). Higher values are brighter, also for MONOCHROME1.
    """
    with convert_decoder_errors(file):
        dataset = pydicom.dcmread(file, force=True)
        frames = _decode_frames(dataset, file)
        for index in range(get_frame_count(dataset)):
            yield np.moveaxis(np.atleast_3d(_convert_stored_values(frames[index], dataset, index)), -1, 0)


def _decode_frames(dataset: pydicom.FileDataset, file: Path) -> np.ndarray:
    if "TransferSyntaxUID" not in dataset.file_meta:  # Older exports have no file meta information.
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    frame_count = get_frame_count(dataset)
    cause = f"it is truncated, or its transfer syntax, {syntax.name}, cannot be decoded"
    with convert_decoder_errors(file, cause):
        if syntax == JPEGExtended12Bit and dataset.BitsStored > 8:
            # pydicom's only plugin for 12-bit JPEG is GPL-licensed.
            import imagecodecs

            streams = generate_frames(dataset.PixelData, number_of_frames=frame_count)
            frames = np.stack([imagecodecs.jpeg8_decode(stream) for stream in streams])
            if dataset.PixelRepresentation == 1:
                unused_bits = 16 - dataset.BitsStored
                frames = (frames << unused_bits).astype(np.int16) >> unused_bits
            return frames
        return pixel_array(dataset) if frame_count > 1 else pixel_array(dataset, index=0)[None]


def _convert_stored_values(stored: np.ndarray, dataset: pydicom.Dataset, frame: int) -> np.ndarray:
    photometric = dataset.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)[..., :3]
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset)
        bit_count = dataset.ModalityLUTSequence[0].LUTDescriptor[2]
        return _invert_values(values, bit_count) if photometric == "MONOCHROME1" else values
    if photometric == "MONOCHROME1":
        stored = _invert_values(stored, dataset.get("BitsStored", 0))
    slope = float(get_frame_attribute(dataset, frame, "PixelValueTransformationSequence", "RescaleSlope", 1))
    intercept = float(get_frame_attribute(dataset, frame, "PixelValueTransformationSequence", "RescaleIntercept", 0))
    if slope == 1 and intercept == 0:
        return stored
    if slope.is_integer() and intercept.is_integer() and stored.dtype.kind in "ui":
        return stored.astype(np.int64) * int(slope) + int(intercept)
    return stored * slope + intercept


def _invert_values(values: np.ndarray, bit_count: int) -> np.ndarray:
    return 2**bit_count - 1 - values if values.dtype.kind == "u" else -1 - values
