"""The images that a DICOM Segmentation or RT Structure Set annotates."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pydicom

from data_prep.io.validation import convert_decoder_errors

_IMAGE_SEQUENCES = (("DerivationImageSequence", "SourceImageSequence"), ("ContourImageSequence",))


@dataclass(frozen=True)
class References:
    """The identifiers of DICOM images. Each may be empty.

    Args:
        instance_uids: The SOP Instance UIDs.
        series_uids: The Series Instance UIDs.
        study_uid: The Study Instance UID.
        patient: The Patient ID.
    """

    instance_uids: frozenset[str]
    series_uids: frozenset[str] = frozenset()
    study_uid: str = ""
    patient: str = ""


def read_references(path: Path) -> References:
    """Return the images on which an annotation has frames or contours.

    Args:
        path: A DICOM Segmentation or RT Structure Set.
    """
    with convert_decoder_errors(path):
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        items = [
            *list_items(header, "PerFrameFunctionalGroupsSequence"),
            *list_items(header, "ROIContourSequence", "ContourSequence"),
        ]
        instance_uids = {uid for item in items for uid in get_image_uids(item)}
        instance_uids = instance_uids or _get_instance_uids(header, "SourceImageSequence")
        studies = ("ReferencedFrameOfReferenceSequence", "RTReferencedStudySequence")
        all_series = [
            *list_items(header, "ReferencedSeriesSequence"),
            *list_items(header, *studies, "RTReferencedSeriesSequence"),
        ]
        return References(
            frozenset(instance_uids),
            frozenset(str(series.SeriesInstanceUID) for series in all_series if series.get("SeriesInstanceUID")),
            str(header.get("StudyInstanceUID") or ""),
            str(header.get("PatientID") or ""),
        )


def list_items(dataset: pydicom.Dataset, *keywords: str) -> Iterator[pydicom.Dataset]:
    """Yield the items of nested sequences, any of which may be absent.

    Args:
        dataset: A file or an item.
        *keywords: The sequences, from the outermost.
    """
    for item in dataset.get(keywords[0]) or []:
        yield from list_items(item, *keywords[1:]) if keywords[1:] else [item]


def get_image_uids(item: pydicom.Dataset) -> set[str]:
    """Return the SOP Instance UIDs that a frame or a contour references.

    Args:
        item: The functional groups of a frame, or a contour.
    """
    return {uid for keywords in _IMAGE_SEQUENCES for uid in _get_instance_uids(item, *keywords)}


def _get_instance_uids(dataset: pydicom.Dataset, *keywords: str) -> set[str]:
    return {str(uid) for item in list_items(dataset, *keywords) if (uid := item.get("ReferencedSOPInstanceUID"))}
