"""What a DICOM object that is derived from a series takes from it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import highdicom as hd
import pydicom
from pydicom.valuerep import DA, TM

from data_prep.errors import InputError
from data_prep.io.scan import Scan
from data_prep.io.segment import Concept

SOFTWARE = "monai-ssl"
SERIES_DESCRIPTION = "Automatic segmentation, for research only"
UTF_8 = "ISO_IR 192"

# DICOM allows these to be empty, but highdicom requires them to be present and valid.
_OPTIONAL_ATTRIBUTE_PARSERS: dict[str, Callable] = {
    **dict.fromkeys(("PatientID", "PatientName", "AccessionNumber", "StudyID", "ReferringPhysicianName"), str),
    **dict.fromkeys(("PatientBirthDate", "StudyDate"), DA),
    "StudyTime": TM,
    "PatientSex": hd.PatientSexValues,
}
_MAX_LABEL_BYTES = 64


@contextmanager
def open_sources(like: Scan, object_name: str) -> Iterator[dict[Path, pydicom.FileDataset]]:
    """Read the headers of a series, and raise an `InputError` if the caller misses an attribute in them.

    Args:
        like: The series.
        object_name: The type of the derived object, for the message.

    Yields:
        The header of each file, in slice order.
    """
    assert like.spacing is not None
    files = dict.fromkeys(file for file, _ in like.dicom_planes)
    sources = {file: pydicom.dcmread(file, stop_before_pixels=True, force=True) for file in files}
    first = next(iter(sources.values()))
    for source in sources.values():
        _repair_header(source, like.spacing[2])
        if "FrameOfReferenceUID" in first:  # Some anonymizers give every slice its own.
            source.FrameOfReferenceUID = first.FrameOfReferenceUID
    try:
        yield sources
    except (AttributeError, ValueError) as error:
        raise InputError(
            f"{like.path}: the NIfTI mask is written, but the series lacks what {object_name} needs ({error}). "
            "Export it again with its study attributes."
        ) from None


def format_label(name: str) -> str:
    """Return a class name as a DICOM long string, in which a backslash would separate values.

    Args:
        name: Any text.
    """
    return " ".join(name.replace("\\", "/").split()).encode()[:_MAX_LABEL_BYTES].decode(errors="ignore")


def create_code(concept: Concept, modifier: Concept | None = None) -> hd.sr.CodedConcept:
    """Return an item of a code sequence.

    Args:
        concept: The coded concept.
        modifier: The laterality, if `concept` is a segmented property type.
    """
    code = hd.sr.CodedConcept(concept.code, concept.scheme, concept.meaning)
    if modifier:
        code.SegmentedPropertyTypeModifierCodeSequence = [create_code(modifier)]
    return code


def _repair_header(source: pydicom.Dataset, thickness: float) -> None:
    """Replace, in memory, the missing attributes and placeholders (the date 00000000) that anonymizers leave."""
    source.decode()
    for keyword, parse in _OPTIONAL_ATTRIBUTE_PARSERS.items():
        value = source.get(keyword) or None
        try:
            if value:
                parse(value)
        except ValueError:
            value = None
        setattr(source, keyword, value)
    if source.PatientName and "^" not in str(source.PatientName):
        source.PatientName = f"{source.PatientName}^"  # The same name, in the form that highdicom requires.
    if "PixelSpacing" in source and not source.get("SliceThickness"):
        source.SliceThickness = f"{thickness:.6g}"
