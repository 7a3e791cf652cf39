"""Group DICOM files into series by their headers."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from os.path import commonpath
from pathlib import Path

import pydicom

from data_prep.errors import InputError, raise_if_errors
from data_prep.io import extensions
from data_prep.io.dicom_references import References
from data_prep.io.validation import convert_decoder_errors
from data_prep.io.walk import list_files

# Scanners violate the rules for UIDs and text lengths, and pydicom would warn for every file.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_LOCALIZER_DESCRIPTION = re.compile(r"locali[sz]er|scout|survey|topogram", re.IGNORECASE)
_ANNOTATION_MODALITIES = ("SEG", "RTSTRUCT")
_NON_IMAGE_MODALITIES = (*_ANNOTATION_MODALITIES, "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "DOC")
_TAGS = [
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "PatientID", "Modality", "ImageType", "Rows"),
    *("ImagePositionPatient", "SharedFunctionalGroupsSequence", "StudyInstanceUID", "SOPInstanceUID"),
]


@dataclass(frozen=True)
class Series:
    """The files of one volume, or the one file of a 2D image such as a radiograph.

    Args:
        files: The files.
        uid: The Series Instance UID.
        number: The Series Number.
        description: The Series Description.
        patient: The Patient ID.
        is_localizer: Whether the image type or the description marks it as a localizer.
        positions: The Image Position (Patient) of each classic file.
        is_volume: Whether it has a position in the patient.
        study_uid: The Study Instance UID.
        instance_uids: The SOP Instance UID of each file.
    """

    files: tuple[Path, ...]
    uid: str
    number: str
    description: str
    patient: str
    is_localizer: bool
    positions: frozenset[tuple[float, ...]]
    is_volume: bool
    study_uid: str
    instance_uids: frozenset[str]

    @property
    def directory(self) -> Path:
        """The deepest directory that contains all files."""
        return Path(commonpath([file.parent for file in self.files]))

    @property
    def source(self) -> Path:
        """A path for `read_image`: the first file, or `directory/UID` if the files are in several directories."""
        is_flat = all(file.parent == self.files[0].parent for file in self.files)
        return self.files[0] if is_flat else self.directory / self.uid

    @property
    def references(self) -> References:
        """How an annotation identifies it. A 2D image shares its series with others."""
        if not self.is_volume:
            return References(self.instance_uids)
        return References(self.instance_uids, frozenset([self.uid]), self.study_uid, self.patient)

    def __str__(self) -> str:
        return f"series {self.number} {self.description!r} ({len(self.files)} files)"


def find_series(files: Iterable[Path]) -> tuple[list[Series], list[Path]]:
    """Return the image series, and the files whose header cannot be read.

    Args:
        files: DICOM files.
    """
    slices: dict[tuple[str, bool], dict[Path, list[Series]]] = {}
    all_series = []
    unreadable_files = []
    for file in files:
        try:
            series = _read_header(file)
        except InputError:
            unreadable_files.append(file)
            continue
        if series and series.positions:
            slices.setdefault((series.uid, series.is_localizer), {}).setdefault(file.parent, []).append(series)
        elif series:
            all_series.append(series)
    for slices_by_directory in slices.values():
        parts = [_merge_series(members) for members in slices_by_directory.values()]
        merged = _merge_series(parts)
        # Directories that repeat a position contain copies or separate phases.
        is_one_volume = len(merged.positions) == sum(len(part.positions) for part in parts)
        all_series += [merged] if is_one_volume else parts
    return sorted(all_series, key=lambda series: series.files[0]), unreadable_files


def find_dicom_annotations(files: Iterable[Path]) -> list[Path]:
    """Return the DICOM Segmentations and RT Structure Sets.

    Args:
        files: DICOM files. Unreadable ones are skipped, since `find_series` reports them.
    """
    annotations = []
    for file in files:
        with suppress(InputError), convert_decoder_errors(file), file.open("rb") as stream:
            # Modality is in group 0008, so the rest of the header need not be parsed.
            header = pydicom.filereader.read_partial(stream, lambda tag, *_: tag.group > 0x0008, force=True)
            if header.get("Modality") in _ANNOTATION_MODALITIES:
                annotations.append(file)
    return annotations


def drop_auxiliary_series(all_series: Sequence[Series]) -> list[Series]:
    """Return the series without the localizers and screen captures that accompany a patient's volumes.

    Args:
        all_series: The result of `find_series`. If all are auxiliary, all are returned.
    """
    candidates = [series for series in all_series if not series.is_localizer]
    patients_with_volumes = {series.patient for series in candidates if series.is_volume}
    selected = [series for series in candidates if series.is_volume or series.patient not in patients_with_volumes]
    return selected or list(all_series)


def find_series_files(path: Path) -> tuple[Path, ...]:
    """Return the files of one series.

    Args:
        path: One of its files, its directory, or `Series.source`.
    """
    if path.is_file():
        member = _read_header(path)
        if member is None:
            raise InputError(f"{path}: is a DICOM file without an image. Specify a file of an image series.")
        if not member.positions:
            return member.files
        all_series, unreadable_files = _index_directory(path.parent, path.parent.stat().st_mtime_ns)
        matches = [
            series for series in all_series if series.uid == member.uid and series.is_localizer == member.is_localizer
        ]
    elif path.is_dir():
        all_series, unreadable_files = find_series(filter(extensions.is_dicom, list_files(path)))
        matches = drop_auxiliary_series(all_series)
    else:
        all_series, unreadable_files = find_series(filter(extensions.is_dicom, list_files(path.parent)))
        matches = [series for series in all_series if series.uid == path.name]
    # A damaged file may be the first or last slice, whose absence leaves no gap to detect.
    raise_if_errors([format_unreadable_error(file) for file in unreadable_files])
    if not matches:
        raise InputError(f"{path}: contains no DICOM image. Specify an image file, or the directory of a DICOM series.")
    if len(matches) > 1:
        choices = "; ".join(f"{series.source} for {series}" for series in matches)
        raise InputError(f"{path}: contains {len(matches)} series. Specify one: {choices}.")
    return matches[0].files


def format_unreadable_error(file: Path) -> str:
    """Return the message for a file whose DICOM header cannot be read.

    Args:
        file: The file.
    """
    return f"{file}: is truncated or not a DICOM file. Export its series again, or remove the file."


@lru_cache(maxsize=4)
def _index_directory(directory: Path, modification_time: int) -> tuple[list[Series], list[Path]]:
    # Cached, since a flat export is queried once per series. `modification_time` invalidates the entry.
    files = sorted(file for file in directory.iterdir() if file.is_file() and not file.name.startswith("."))
    return find_series(filter(extensions.is_dicom, files))


def _read_header(file: Path) -> Series | None:
    """Return a series of this one file, or None if it is not an image."""
    if file.name.upper() == "DICOMDIR":
        return None
    with convert_decoder_errors(file):
        header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=_TAGS, force=True)
        sop_class = header.file_meta.get("MediaStorageSOPClassUID")
        is_non_image_class = sop_class and "Image" not in sop_class.name and "Rows" not in header
        if is_non_image_class or header.get("Modality") in _NON_IMAGE_MODALITIES:
            return None
        if "Rows" not in header:
            raise InputError(format_unreadable_error(file))
        description = str(header.get("SeriesDescription") or "")
        image_type = header.get("ImageType") or ()
        position = header.get("ImagePositionPatient")
        return Series(
            files=(file,),
            uid=str(header.get("SeriesInstanceUID") or ""),
            number=str(header.get("SeriesNumber") or 0),
            description=description,
            patient=str(header.get("PatientID") or ""),
            is_localizer="LOCALIZER" in image_type or bool(_LOCALIZER_DESCRIPTION.search(description)),
            positions=frozenset([tuple(map(float, position))] if position else []),
            is_volume=bool(position) or "SharedFunctionalGroupsSequence" in header,
            study_uid=str(header.get("StudyInstanceUID") or ""),
            instance_uids=frozenset([str(header.get("SOPInstanceUID") or file)]),
        )


def _merge_series(parts: Sequence[Series]) -> Series:
    files = tuple(file for part in parts for file in part.files)
    positions = frozenset(position for part in parts for position in part.positions)
    instance_uids = frozenset(uid for part in parts for uid in part.instance_uids)
    return replace(parts[0], files=files, positions=positions, instance_uids=instance_uids)
