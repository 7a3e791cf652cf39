"""File extensions of the supported formats."""

import re
from pathlib import Path

IMAGE_2D = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp")
NIFTI = (".nii", ".nii.gz")
ITK = (".mha", ".mhd", ".nrrd", ".seg.nrrd", ".nhdr")
IMAGE = IMAGE_2D + NIFTI + ITK
DICOM = (".dcm", ".dicom", ".ima")
VIDEO = (".mp4", ".avi", ".mov", ".mkv", ".mpg", ".mpeg", ".wmv", ".webm", ".m4v")
SERIES_UID = re.compile(r"\d+(\.\d+){3,}")


def get_extension(path: Path) -> str:
    """Return the extension in lower case.

    Args:
        path: A file path. `.nii.gz` and `.seg.nrrd` count as one extension.
    """
    name = path.name.lower()
    return next((double for double in (".nii.gz", ".seg.nrrd") if name.endswith(double)), path.suffix.lower())


def get_stem(path: Path) -> str:
    """Return the file name without its extension.

    Args:
        path: A file path. An unknown extension is part of the stem.
    """
    extension = get_extension(path)
    return path.name[: -len(extension)] if extension in IMAGE + DICOM + VIDEO else path.name


def is_dicom(path: Path) -> bool:
    """Return whether a file is DICOM.

    Args:
        path: An existing file. Without a known extension, as in PACS exports, its `DICM` prefix decides.
    """
    extension = get_extension(path)
    if extension in IMAGE + VIDEO:
        return False
    if extension in DICOM:
        return True
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
