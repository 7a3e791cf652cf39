"""A cine is one case per frame. Its masks are a 4D file, a DICOM annotation, or files named after single frames."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from data_prep.errors import InputError
from data_prep.io.reader import read_image
from data_prep.labels.mask_source import MaskFrame
from data_prep.sources.inventory import InputFile

FRAME_SUFFIX = re.compile(r"[_ ./-]frame(\d+)", re.IGNORECASE)

# The SOP Instance UIDs of each frame, where they are known.
type Frames = Sequence[frozenset[str]]


def format_frame_name(name: str, index: int) -> str:
    """Return the name of a frame, which counts from 1 as in ACDC and predictions.csv.

    Args:
        name: The cine's name.
        index: The frame's index.
    """
    return f"{name}_frame{index + 1:02d}"


def list_series_frames(image: InputFile) -> Frames:
    """Return the frames of a DICOM cine, or nothing for any other image.

    Args:
        image: A file or series.
    """
    series = image.series
    if series and series.is_volume and len(series.files) > len(series.positions) and len(image.channels) < 2:
        from data_prep.io.dicom_planes import is_cine, read_volumes

        with suppress(InputError):  # Reading the image reports it.
            if is_cine(volumes := read_volumes(series.files, image.path)):
                return [frozenset(plane.instance_uid for plane in volume) for volume in volumes]
    return []


def distribute_masks(cine: InputFile, frames: Frames, masks: Sequence[InputFile]) -> list[list[InputFile]]:
    """Return the masks of each frame. A frame that is empty in a 4D mask has none.

    Args:
        cine: The cine, for messages.
        frames: Its frames.
        masks: Its masks.
    """
    masks_by_frame: list[list[InputFile]] = [[] for _ in frames]
    for mask in masks:
        if mask.frame is not None:
            if not 0 <= mask.frame < len(frames):
                raise InputError(f"{mask.source}: {cine.path} has the frames 1 to {len(frames)}. Rename the mask.")
            masks_by_frame[mask.frame].append(mask)
        elif indices := _find_annotated_frames(mask, frames):
            for index in indices:
                masks_by_frame[index].append(replace(mask, mask=MaskFrame(mask.path, index, frames[index])))
        else:
            raise InputError(
                f"{mask.source}: annotates none of the {len(frames)} frames of the cine {cine.path}. Save it as a 4D "
                f"mask of as many frames, or name it after its frame, as in {format_frame_name(cine.name, 0)}."
            )
    return masks_by_frame


def _find_annotated_frames(mask: InputFile, frames: Frames) -> list[int]:
    if mask.references:
        has_own_files = len(set(frames)) == len(frames)
        return [index for index, uids in enumerate(frames) if has_own_files and uids & mask.references.instance_uids]
    if mask.mask is not None or len(array := read_image(mask.path).array) != len(frames):
        return []
    return [index for index, frame in enumerate(array) if frame.any()]
