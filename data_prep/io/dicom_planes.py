"""The geometry of the images of a DICOM series, and their order in space and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom

from data_prep.errors import InputError, format_name_list
from data_prep.io.dicom_pixels import get_frame_attribute, get_frame_count
from data_prep.io.validation import convert_decoder_errors

_MIN_SLICE_GAP_MILLIMETERS = 0.01
# Some scanners store the time since the start of a dynamic series as the trigger time.
_MAX_CARDIAC_CYCLE_MILLISECONDS = 3000
# The functional group and the keyword of what orders the images at one position, by precedence. Real-time series
# have only their acquisition order.
_VOLUME_ATTRIBUTES = (
    ("MREchoSequence", "EffectiveEchoTime"),
    ("MREchoSequence", "EchoTime"),
    ("MRDiffusionSequence", "DiffusionBValue"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("FrameContentSequence", "TemporalPositionIdentifier"),
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    ("CardiacSynchronizationSequence", "TriggerTime"),
    ("FrameContentSequence", "AcquisitionNumber"),
    ("FrameContentSequence", "InstanceNumber"),
)
_TRIGGER_TIME_INDICES = (5, 6)


@dataclass(frozen=True)
class Plane:
    """One image of a series.

    Args:
        file: The file.
        frame: The index among the file's frames.
        instance_uid: The file's SOP Instance UID.
        shape: (channels, rows, columns).
        position: The LPS coordinates of the first pixel.
        steps: The LPS vectors of the axes I and J.
        thickness: The slice thickness.
        sort_key: The value of each of `_VOLUME_ATTRIBUTES`.
    """

    file: Path
    frame: int
    instance_uid: str
    shape: tuple[int, int, int]
    position: np.ndarray
    steps: np.ndarray
    thickness: float
    sort_key: tuple[float, ...]

    @property
    def normal(self) -> np.ndarray:
        """The unit vector of axis K."""
        normal = np.cross(*self.steps)
        return normal / np.linalg.norm(normal)

    @property
    def trigger_time(self) -> float:
        """The milliseconds since the R wave, or 0 if the image is not gated."""
        return max(self.sort_key[index] for index in _TRIGGER_TIME_INDICES)


def has_position(header: pydicom.Dataset) -> bool:
    """Return whether an image has a position in the patient.

    Args:
        header: A classic or enhanced file.
    """
    return get_frame_attribute(header, 0, "PlanePositionSequence", "ImagePositionPatient") is not None


def get_plane(header: pydicom.Dataset, file: Path, frame: int) -> Plane:
    """Return the geometry of one frame.

    Args:
        header: A file that has a position.
        file: Its path.
        frame: The frame's index.
    """
    position = get_frame_attribute(header, frame, "PlanePositionSequence", "ImagePositionPatient")
    orientation = get_frame_attribute(header, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = get_frame_attribute(header, frame, "PixelMeasuresSequence", "PixelSpacing")
    if orientation is None or spacing is None:
        raise InputError(f"{file}: has no orientation or no pixel spacing. Export the original series.")
    row_spacing, column_spacing = map(float, spacing)
    channel_count = 3 if header.get("PhotometricInterpretation") == "PALETTE COLOR" else header.SamplesPerPixel
    return Plane(
        file,
        frame,
        str(header.get("SOPInstanceUID", file)),
        shape=(channel_count, header.Rows, header.Columns),
        position=np.array(position, dtype=float),
        steps=np.array(orientation, dtype=float).reshape(2, 3) * [[column_spacing], [row_spacing]],
        thickness=float(get_frame_attribute(header, frame, "PixelMeasuresSequence", "SliceThickness") or 1),
        sort_key=tuple(float(get_frame_attribute(header, frame, *names) or 0) for names in _VOLUME_ATTRIBUTES),
    )


def read_volumes(files: Sequence[Path], path: Path) -> list[list[Plane]]:
    """Return the slices of each cardiac phase, echo or time point, or nothing if the series has no position.

    Args:
        files: The series' files, in any order.
        path: The path that identifies the series in messages.
    """
    planes = _read_planes(tuple((file, file.stat().st_mtime_ns) for file in files))
    if not planes:
        return []
    first = planes[0]
    prefix = f"{path}: the DICOM series is not one regular volume"
    if any(plane.shape != first.shape or not np.allclose(plane.steps, first.steps, atol=2e-3) for plane in planes):
        raise InputError(f"{prefix}: its slices differ in size or orientation. Put each stack in its own directory.")
    depths = np.array([plane.position for plane in planes]) @ first.normal
    order = np.argsort(depths)
    boundaries = np.flatnonzero(np.diff(depths[order]) >= _MIN_SLICE_GAP_MILLIMETERS) + 1
    stacks = [
        sorted((planes[index] for index in indices), key=lambda plane: plane.sort_key)
        for indices in np.split(order, boundaries)
    ]
    volume_count = max(map(len, stacks))
    incomplete_slices = [
        f"slice {number} has only {format_name_list(list(dict.fromkeys(plane.file.name for plane in stack)), 3)}"
        for number, stack in enumerate(stacks, 1)
        if len(stack) < volume_count
    ]
    if incomplete_slices:
        raise InputError(
            f"{path}: the DICOM series has {volume_count} cardiac phases, echoes or time points at {len(stacks)} slice "
            f"positions, but only {len(planes)} images: {'; '.join(incomplete_slices[:8])}. "
            "Export the whole series, or put each phase in its own directory."
        )
    if any(len({plane.sort_key for plane in stack}) < volume_count for stack in stacks):
        raise InputError(
            f"{prefix}: its {len(planes)} images are at {len(stacks)} slice positions, and no time, echo or instance "
            "number orders those at one position. Put each phase in its own directory."
        )
    return [list(volume) for volume in zip(*stacks, strict=True)]


def is_cine(volumes: Sequence[Sequence[Plane]]) -> bool:
    """Return whether volumes are the phases of a cardiac cycle.

    Args:
        volumes: The result of `read_volumes`.
    """
    times = [volume[0].trigger_time for volume in volumes]
    return len(set(times)) == len(times) > 1 and max(times) < _MAX_CARDIAC_CYCLE_MILLISECONDS


@lru_cache(maxsize=2)
def _read_planes(versions: tuple[tuple[Path, int], ...]) -> list[Plane]:
    # Cached, since a cine is read once per frame. The modification times invalidate the entry.
    planes_by_instance: dict[str, list[Plane]] = {}
    for file, _ in versions:
        with convert_decoder_errors(file):
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            if not has_position(header):
                return []
            planes = [get_plane(header, file, frame) for frame in range(get_frame_count(header))]
        planes_by_instance.setdefault(planes[0].instance_uid, planes)
    return [plane for planes in planes_by_instance.values() for plane in planes]
